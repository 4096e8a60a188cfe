//! Proving that an email address or phone number is the customer's, with a one-time code.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::fault::Fault;
use super::machine::{Machine, Next, Stepped};
use super::{Purpose, Question, Target};
use crate::model::step::{Challenge, Kind, Via};
use crate::value::{Duration, Map, Text, Type, Value, split_path};

const VALID_FOR: Duration = Duration::seconds(600);
const TRIES: u32 = 3;

/// A proof under way. It is part of the stored snapshot.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Proving {
    via: Via,
    pub to: Option<Text>,
    /// The salt, the code's hash, and when it expires.
    sent: Option<(Text, Text, Timestamp)>,
    tries: u32,
}

pub fn hash_code(salt: &str, code: &str) -> String {
    hex::encode(Sha256::digest(format!("{salt}:{code}")))
}

impl Machine<'_> {
    pub(super) fn challenge(&mut self, challenge: &Challenge) -> Stepped {
        let given = challenge
            .identity
            .as_ref()
            .and_then(|path| self.lookup(split_path(path).0, true)?.value.at(split_path(path).1).cloned());
        self.prove(challenge.via, given)
    }

    /// Takes the next stage of a proof: the address, the sending, then the code.
    fn prove(&mut self, via: Via, given: Option<Value>) -> Stepped {
        let (person, kind) = (self.served_person()?, if via.field() == "email" { Type::Email } else { Type::Phone });
        let known = given
            .or(person.fields.filled(via.field()).cloned())
            .and_then(|address| kind.convert(&address, self.env.locale).ok());
        let proving = self
            .frame_mut()
            .proving
            .get_or_insert_with(|| Box::new(Proving { via, to: known.map(|to| to.canonical()), ..Proving::default() }))
            .clone();
        match (proving.to, proving.sent) {
            (None, _) => self.put(self.plain_question(
                via.field(),
                if kind == Type::Email { "ask_email" } else { "ask_phone" },
                kind,
                Purpose::Address,
            )),
            (Some(to), None) => self.call_outside(Target::SendCode { via, to }),
            (Some(to), Some(_)) => {
                let own = self.at().and_then(|step| {
                    if let Kind::Challenge(challenge) = &step.kind { challenge.message.as_ref() } else { None }
                });
                let text = self.render_optional(own)?.unwrap_or_else(|| self.prompt("ask_code", &[("to", &to)]));
                self.put(Question { field: "code".into(), text, purpose: Purpose::Code, ..Question::default() })
            }
        }
    }

    pub(super) fn code_sent(&mut self, receipt: &Value) -> Next {
        let part = |name: &str| receipt.get(name).map(Value::canonical).unwrap_or_default();
        let sent = (part("salt"), part("hash"), VALID_FOR.after(self.env.now));
        self.emit("challenge.sent", &serde_json::json!({}));
        self.frame_mut().proving.iter_mut().for_each(|proving| proving.sent = Some(sent.clone()));
        Next::Stay
    }

    pub(super) fn check_code(&mut self, question: Question, text: &str) -> Stepped {
        let Some(Proving { via, to: Some(to), sent: Some((salt, hash, expires)), tries }) =
            self.frame_mut().proving.take().map(|proving| *proving)
        else {
            return Ok(Next::Stay);
        };
        let is_right = hash_code(&salt, &text.chars().filter(char::is_ascii_digit).collect::<String>()) == hash;
        if self.env.now > expires || !is_right && tries + 1 >= TRIES {
            return Err(Fault::told(self.prompt("code_failed", &[])));
        }
        if !is_right {
            self.frame_mut().proving =
                Some(Box::new(Proving { via, to: Some(to), sent: Some((salt, hash, expires)), tries: tries + 1 }));
            return self.put(Question { error: Some(self.prompt("wrong_code", &[])), ..question });
        }
        let mut person = self.served_person()?;
        person.set(via.field(), to.into(), true);
        self.env.world.save_person(&person);
        self.emit("challenge.passed", &serde_json::json!({"field": via.field()}));
        Ok(if self.at().is_some_and(|step| matches!(step.kind, Kind::Challenge(_))) { Next::On } else { Next::Stay })
    }

    /// What an HTTP tool may be told of the customer, or the wait by which it is first proved.
    pub(super) fn proven_identity(&mut self, name: &str) -> Result<Result<Map, Next>, Fault> {
        let tool = self.env.app.tools.get(name).ok_or_else(|| Fault::new(format!("there is no tool `{name}`")))?;
        let surface = self.run.identity.surface();
        if !tool.is_open_to(surface) {
            return Err(Fault::new(format!("`{name}` is not open to the {} surface", surface.name())));
        }
        let proven = self
            .run
            .served()
            .and_then(|id| self.env.world.person(id))
            .map(|person| person.proven())
            .unwrap_or_default();
        let lacks = |path: &&str| proven.filled(path.trim_start_matches("person.")).is_none();
        let any: Vec<&str> =
            tool.identity.iter().flat_map(|identity| &identity.require_any).map(String::as_str).collect();
        let used = tool.placeholders().into_iter().filter(|name| name.starts_with("person."));
        let Some(missing) = used.into_iter().find(lacks).or(any.first().copied().filter(|_| any.iter().all(lacks)))
        else {
            return Ok(Ok(proven));
        };
        let field = missing.trim_start_matches("person.");
        let can_send =
            |via: &Via| self.env.world.unavailable(&Target::SendCode { via: *via, to: Text::default() }).is_none();
        match tool
            .identity
            .as_ref()
            .and_then(|identity| identity.collect)
            .filter(|via| via.field() == field && !self.run.unattended && can_send(via))
        {
            Some(via) => self.prove(via, None).map(Err),
            None => Err(Fault::told(self.prompt("not_verified", &[("what", field)]))),
        }
    }
}
