pub mod compile;
pub mod engine;
pub mod model;
pub mod source;
pub mod trust;
pub mod understand;
pub mod value;
