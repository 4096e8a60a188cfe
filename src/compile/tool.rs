use super::App;
use crate::model::entity::Operation;
use crate::model::step::Execution;

/// What a tool's name stands for.
#[derive(Clone, Debug, PartialEq)]
pub enum Tool {
    Entity(String, Operation),
    Knowledge,
    Http(String),
    /// A command or library tool, which whoever runs the flow provides.
    Operator(String),
}

impl Tool {
    /// The entity need not exist. `None` means that nothing has the name.
    pub fn named(name: &str, execution: Option<Execution>, app: &App) -> Option<Self> {
        if let Some(rest) = name.strip_prefix("entity.") {
            let (entity, operation) = rest.rsplit_once('.')?;
            let (_, operation) = Operation::NAMES.into_iter().find(|(known, _)| *known == operation)?;
            Some(Self::Entity(entity.to_owned(), operation))
        } else if name == "knowledge.search" {
            Some(Self::Knowledge)
        } else if app.tools.contains_key(name) {
            Some(Self::Http(name.to_owned()))
        } else {
            (execution == Some(Execution::Command) || app.catalog.contains(name))
                .then(|| Self::Operator(name.to_owned()))
        }
    }

    pub fn writes(&self, app: &App) -> bool {
        match self {
            Self::Entity(_, operation) => operation.writes(),
            Self::Knowledge => false,
            Self::Http(name) => app.tools.get(name).is_some_and(|tool| tool.method != crate::model::http::Method::Get),
            Self::Operator(_) => true,
        }
    }

    /// The parameters that must have a value, given which are there. `date` and `time` stand in for their instant.
    pub fn required(&self, app: &App, given: &dyn Fn(&str) -> bool) -> Vec<String> {
        match self {
            Self::Entity(name, Operation::Create) => {
                let Some(entity) = app.entities.get(name) else { return Vec::new() };
                let derived = |name: &str| match entity.instant_field() {
                    Some(instant) if name == instant => given("date") && given("time"),
                    Some(instant) => ["date", "time"].contains(&name) && given(instant),
                    None => false,
                };
                let needed = entity.fields.iter().filter(|field| entity.must_be_given(field) && !derived(&field.name));
                needed.map(|field| field.name.clone()).collect()
            }
            Self::Entity(_, operation) => operation.needs_id().then(|| "id".to_owned()).into_iter().collect(),
            Self::Knowledge => vec!["query".to_owned()],
            Self::Http(name) => {
                app.tools.get(name).iter().flat_map(|tool| tool.required_parameters()).map(str::to_owned).collect()
            }
            Self::Operator(_) => Vec::new(),
        }
    }

    /// The parameters that the tool declares; `None` if it takes any.
    pub fn parameters(&self, app: &App) -> Option<Vec<String>> {
        let names: Vec<&str> = match self {
            Self::Entity(name, operation) if operation.stores() => {
                let fields = app.entities.get(name)?.fields.iter().map(|field| field.name.as_str());
                fields.chain(operation.controls().iter().copied()).collect()
            }
            Self::Entity(name, operation) => {
                let booked = app.entities.get(name).filter(|_| *operation == Operation::Availability);
                let resource = booked.and_then(|entity| entity.availability.as_ref()?.resource_field());
                operation.controls().iter().copied().chain(resource).collect()
            }
            Self::Knowledge => vec!["query", "limit"],
            Self::Http(name) => app.tools.get(name)?.parameters(),
            Self::Operator(_) => return None,
        };
        Some(names.into_iter().map(str::to_owned).collect())
    }
}
