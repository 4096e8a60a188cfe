//! `emit`, `work` and `outbox`.

use anyhow::Result;
use clap::Args;
use serde_json::{Value as Json, json};

use super::{Global, object, out, pair};

#[derive(Args)]
pub struct Emit {
    /// A flow file, app folder, bundle file or installed app id
    target: String,
    event: String,
    /// The event's fields
    #[arg(long, value_name = "JSON", value_parser = object)]
    payload: Option<serde_json::Map<String, Json>>,
    /// One field; repeat it for each
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    set: Vec<(String, String)>,
    /// The customer that it is about
    #[arg(long = "for", value_name = "PERSON")]
    person: Option<String>,
}

#[derive(Args)]
pub struct Work {
    /// Stop when nothing more is due
    #[arg(long)]
    once: bool,
}

#[derive(Args)]
pub struct Outbox {
    /// Only the entries after this one
    #[arg(long, value_name = "ID", default_value_t = 0)]
    after: i64,
    /// Only those for or about this customer
    #[arg(long)]
    person: Option<String>,
}

impl Emit {
    pub fn run(self, global: &Global) -> Result<()> {
        let mut payload = self.payload.unwrap_or_default();
        payload.extend(self.set.into_iter().map(|(key, value)| (key, value.into())));
        let taken = global.app(&self.target)?.emit(&self.event, &payload, self.person.as_deref())?;
        global.report(&json!({"event": self.event, "delivered": taken}), || {
            format!("{} reached {taken} flows and waits.", self.event)
        });
        Ok(())
    }
}

impl Work {
    pub fn run(self, global: &Global) -> Result<()> {
        let runtime = global.runtime()?;
        if !self.once {
            crate::server::Worker::new(runtime).run(&|why| out::complain(why));
            return Ok(());
        }
        let done = runtime.work()? + runtime.expire_questions()?;
        global.report(&json!({"jobs": done}), || format!("Did {done} jobs."));
        Ok(())
    }
}

impl Outbox {
    pub fn run(self, global: &Global) -> Result<()> {
        let entries: Vec<Json> = global
            .workspace()?
            .outbox(self.after, self.person.as_deref(), usize::MAX)?
            .iter()
            .map(|entry| json!(entry))
            .collect();
        out::list(global.json, &["id", "at", "audience", "person", "text"], &entries, "The outbox is empty.");
        Ok(())
    }
}
