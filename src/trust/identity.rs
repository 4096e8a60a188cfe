use serde::{Deserialize, Serialize};

use crate::model::Surface;
use crate::model::step::Approver;
use crate::source::limits;
use crate::value::Text;

/// What someone may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Sees only their own records and runs.
    Customer,
    /// Runs staff flows, and answers approvals that are open to staff.
    Staff,
    /// May do anything in the workspace.
    Admin,
    /// A program: an event, a schedule or an automation token.
    Automation,
}

/// Who a run or a decision is for. It comes from authentication, never from what anyone types.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub(crate) role: Role,
    pub(crate) name: Text,
    /// The customer that staff or an event is serving.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) serving: Option<Text>,
}

impl Identity {
    /// Someone with a role and a name. A customer's name is their handle, and they are created on first use.
    pub fn new(role: Role, name: &str) -> Self {
        Self { role, name: name.into(), serving: None }
    }

    /// A customer.
    pub fn customer(handle: &str) -> Self {
        Self::new(Role::Customer, handle)
    }

    /// A member of staff.
    pub fn staff(name: &str) -> Self {
        Self::new(Role::Staff, name)
    }

    /// The workspace's local administrator.
    pub fn admin() -> Self {
        Self::new(Role::Admin, "admin")
    }

    /// The same identity, serving one customer: it then reaches only that customer's scoped records.
    pub fn serving(self, person: Option<&str>) -> Self {
        Self { serving: person.map(Text::from).filter(|_| self.role != Role::Customer), ..self }
    }

    pub(crate) fn surface(&self) -> Surface {
        if self.role == Role::Customer { Surface::Customer } else { Surface::Staff }
    }

    /// The customer whose records this identity is confined to.
    pub(crate) fn person(&self) -> Option<&str> {
        if self.role == Role::Customer { Some(&self.name) } else { self.serving.as_deref() }
    }

    /// Whose conversation it is. No name holds a control character, so two parties never spell the same.
    pub(crate) fn party(&self) -> String {
        match self.role {
            Role::Customer => format!("customer\t{}", self.name),
            _ => format!("staff\t{}\t{}", self.name, self.serving.as_deref().unwrap_or_default()),
        }
    }

    pub(crate) fn is_same_person_as(&self, other: &Self) -> bool {
        self.name == other.name && self.surface() == other.surface()
    }

    pub(crate) fn may_decide(&self, approver: Approver, automated: bool, starter: &Self) -> bool {
        match (self.role, approver) {
            (Role::Admin, _) => true,
            (Role::Staff, Approver::Staff) => !self.is_same_person_as(starter),
            (Role::Automation, _) => automated,
            (_, Approver::Starter) => self.is_same_person_as(starter) && starter.role != Role::Automation,
            _ => false,
        }
    }

    /// Whether text can be a handle, a tenant, a conversation or any other name that is stored as a key.
    pub(crate) fn is_name(text: &str) -> bool {
        !text.trim().is_empty() && text.len() <= limits::NAME_BYTES && !text.contains(char::is_control)
    }
}
