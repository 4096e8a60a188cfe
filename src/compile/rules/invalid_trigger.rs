use super::{Check, Rule};
use crate::compile::App;
use crate::model::flow::TriggerKind;
use crate::source::Level;

pub const RULE: Rule = Rule {
    flow: Some(check),
    ..Rule::named("invalid-trigger", "A trigger lacks its event, or its cron line does not parse.")
};

fn check(check: &mut Check) {
    let flow = check.flow;
    let (trigger, node) = (&flow.declared.trigger, flow.node.at("trigger"));
    match (trigger.kind, trigger.cron.as_deref().map(str::parse::<croner::Cron>)) {
        (TriggerKind::Schedule, None) => {
            check.flow_error(node, "the schedule has no `cron`", "add a line such as `cron: 0 9 * * 1-5`")
        }
        (TriggerKind::Schedule, Some(Err(why))) => {
            check.flow_error(
                node.at("cron"),
                format!("the cron line does not parse: {why}"),
                "give minute, hour, day, month and weekday",
            );
        }
        (TriggerKind::Event | TriggerKind::Webhook, _) if trigger.subscription().is_none() => {
            check.flow_error(
                node,
                "the trigger names no event",
                "add `event`, or for a webhook `connection` and `topic`",
            );
        }
        (TriggerKind::Event, _)
            if let Some(likely) = trigger.event.as_deref().and_then(|event| misspelt(event, check.app)) =>
        {
            check.findings.add(
                Level::Warning,
                &flow.file,
                node.at("event").span,
                "the app declares no such event",
                format!("did you mean `{likely}`?"),
            );
        }
        (TriggerKind::Conversation, _) if trigger.event.is_some() || trigger.cron.is_some() => {
            check.flow_error(
                node,
                "a conversation trigger takes no `event` or `cron`",
                "add `type: event` or `type: schedule`",
            );
        }
        _ => {}
    }
    if flow.declared.max_concurrency == Some(0) {
        check.flow_error(flow.node.at("max_concurrency"), "no call could ever start", "write 1 or more");
    }
}

/// Any event can come from outside, so only a near miss of a declared one is a finding.
fn misspelt<'a>(event: &str, app: &'a App) -> Option<&'a str> {
    let of_records = app
        .entities
        .values()
        .flat_map(|entity| entity.status_events.values().chain(entity.date_events.iter().map(|date| &date.event)));
    let known: Vec<&str> =
        app.manifest.iter().flat_map(|manifest| &manifest.events).chain(of_records).map(String::as_str).collect();
    known.iter().copied().find(|name| strsim::osa_distance(name, event) == 1).filter(|_| !known.contains(&event))
}
