use super::{App, Findings, Level, Rule};
use crate::model::http::Auth;
use crate::source::spelling;

pub const RULE: Rule =
    Rule { app: Some(check), ..Rule::named("invalid-tool", "An HTTP tool or its connection cannot be used.") };

fn check(findings: &mut Findings, app: &App) {
    for tool in app.tools.values() {
        if !tool.path.starts_with('/') || tool.path.starts_with("//") {
            let help = "start it with one `/`; the operator binds the connection to a host";
            findings.add(Level::Error, &tool.file, tool.node.at("path").span, "a tool's path cannot name a host", help);
        }
        if !app.connections.contains_key(&tool.connection) && !app.is_unreadable("connections", &tool.connection) {
            let message = format!("the connection `{}` is not declared, so its calls carry no secret", tool.connection);
            let help = spelling::hint(&tool.connection, app.connections.keys().map(String::as_str));
            findings.add(Level::Warning, &tool.file, tool.node.at("connection").span, message, help);
        }
        for (key, _) in tool.node.get("headers").map_or(&[][..], |headers| headers.entries()) {
            if key.text().is_some_and(|name| {
                ["host", "content-length", "transfer-encoding"].contains(&name.to_lowercase().as_str())
            }) {
                findings.add(Level::Error, &tool.file, key.span, "a tool cannot set this header", "remove it");
            }
        }
    }
    for connection in
        app.connections.values().filter(|found| found.auth_type == Auth::NamedHeader && found.auth_header.is_none())
    {
        findings.add(
            Level::Error,
            &connection.file,
            connection.node.at("auth_type").span,
            "the header is not named",
            "add `auth_header`",
        );
    }
}
