mod worker;
pub use worker::Worker;
pub struct Push {
    pub url: String,
    pub secret: String,
}
pub struct Options {
    pub drafts: Vec<std::path::PathBuf>,
    pub push: Option<Push>,
    pub quiet: bool,
}
pub fn serve(_: crate::Workspace, _: std::net::TcpListener, _: Options) -> crate::Result<()> {
    Err(crate::Error::Invalid("`serve` is not built yet".to_owned()))
}
pub fn mcp(_: crate::App, _: crate::Identity) -> crate::Result<()> {
    Err(crate::Error::Invalid("`mcp` is not built yet".to_owned()))
}
