//! A message's way into a conversation: to the open question, to a new run, or to a menu of flows.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;

use super::driver::Progress;
use super::segment::Segment;
use super::{Answer, Error, Message, Result, Start, Turn};
use crate::compile::Flow;
use crate::engine::launch::{self, Launch};
use crate::engine::{Digression, Event, Input, Question, Status};
use crate::model::Surface;
use crate::records::knowledge::{self, Passage};
use crate::records::people;
use crate::store::conversations::{Receipt, Said};
use crate::store::jobs;
use crate::store::runs::RunRow;
use crate::trust::Identity;
use crate::understand::{Choice, Hearing, Picked, Route, Routed, Router, find_slots, is_same_question, pick};
use crate::value::{Duration, Id, Map, Text, Type, Value};

/// The most flows that a menu lists.
const MENU: usize = 20;

impl Segment<'_> {
    pub fn receive(self, message: &Message) -> Result<Progress> {
        if message.exclusive && self.stored.is_none() && self.address.is_in_use(self.tx)? {
            return Err(Error::NotFound("there is no such conversation".to_owned()));
        }
        if !self.gathered.borrow().conversation.calling.is_empty() {
            self.recover_calls()?;
            return Ok(Progress { again: true, ..self.close(None, None)? });
        }
        if let Some(receipt) = message.id.as_ref().map_or(Ok(None), |id| self.address.receipt(self.tx, id))? {
            return self.replay(receipt);
        }
        if let Some(person) = message.from.person().filter(|_| self.stored.is_none()) {
            people::ensure(self.tx, self.installed.row.space, person)?;
        }
        let about = self.act(message)?;
        if let Some(request) = self.opinion_wanted.take() {
            return Ok(Progress { opinion_wanted: Some(request), ..Progress::default() });
        }
        self.close(about, message.id.as_deref())
    }

    /// Takes up the calls whose process has gone.
    fn recover_calls(&self) -> Result<()> {
        let calling = self.gathered.borrow().conversation.calling.clone();
        for run in calling {
            let flying: Vec<Text> = self
                .load(run)?
                .run
                .waits()
                .filter(|(_, wait)| wait.call_in_flight().is_some())
                .map(|(_, wait)| wait.id.clone())
                .collect();
            for wait in flying {
                if jobs::by_key(self.tx, &jobs::lease_name(&wait))?
                    .and_then(|lease| lease.due)
                    .is_none_or(|due| due <= Timestamp::now())
                {
                    self.advance(self.load(run)?, Input::Timer { wait })?;
                }
            }
        }
        Ok(())
    }

    fn replay(self, receipt: Receipt) -> Result<Progress> {
        let mut events = Vec::new();
        for part in receipt.parts {
            match part {
                Said::Loose(kind, at, payload) => events.push(Event::new(&kind, at, &payload)),
                Said::Logged(run, from, to) => {
                    let logged = RunRow::load(self.tx, run)?
                        .map_or(Ok(Vec::new()), |row| row.events_after(self.tx, from.saturating_sub(1)))?;
                    events.extend(logged.into_iter().take_while(|event| event.seq <= to));
                }
            }
        }
        let asking = events.iter().any(|event| event.kind == "ask")
            || self.stored.as_ref().is_some_and(|state| !state.asking.is_empty());
        let turn = Turn {
            run_id: receipt.run.map(|run| run.as_run().into()),
            status: receipt.status,
            conversation: self.address.name,
            events,
            asking,
        };
        Ok(Progress { turn, ..Progress::default() })
    }

    /// Whether a question has stood open for too long.
    pub fn is_expired(&self, row: &RunRow) -> bool {
        row.run.question().is_some()
            && Duration::seconds(self.installed.question_expiry_seconds()).after(row.updated) < self.now
    }

    pub fn expire(&self, row: RunRow) -> Result<()> {
        self.advance(row, Input::End { status: Status::Cancelled, reason: "its question expired".to_owned() })
    }

    /// The run that the message would answer: the latest to ask, or the one named, or a child of that.
    fn addressee(&self, named: Option<Id>) -> Result<Option<RunRow>> {
        let asking = self.gathered.borrow().conversation.asking.clone();
        for id in asking.iter().rev().copied() {
            let is_named = named.map_or(Ok(true), |named| {
                Ok::<_, Error>(named == id || self.outermost(id)?.0 == self.outermost(named)?.0)
            })?;
            let Some(row) = is_named.then(|| self.load(id)).transpose()? else { continue };
            if !self.is_expired(&row) {
                let state = &mut self.gathered.borrow_mut().conversation;
                state.asking.retain(|other| *other != id);
                state.asking.push(id);
                state.shown = Some(id);
                return Ok(Some(row));
            }
            self.say("message", &json!({"text": self.installed.locale.say("expired", &[])}));
            self.expire(row)?;
        }
        Ok(None)
    }

    /// Gives the run that the turn is about.
    fn act(&self, message: &Message) -> Result<Option<Id>> {
        let open = self.addressee(message.run)?;
        let id = open.as_ref().map(|row| row.run.id);
        match (&message.answer, open) {
            (Answer::Start(start), Some(row))
                if start.or_continue
                    && self.load(self.outermost(row.run.id)?.0)?.run.flow
                        == self.installed.active.app.flow_named(&start.flow) =>
            {
                if !start.inputs.is_empty() {
                    return Err(Error::Invalid(format!(
                        "the conversation is in the middle of {}, which takes no more inputs",
                        row.run.id.as_run()
                    )));
                }
                Ok(id)
            }
            (Answer::Start(start), _) => self.start(&message.from, start).map(Some),
            (Answer::Look, _) => Ok(id.or(message.run)),
            (Answer::File(name, content), Some(row)) => {
                self.advance(row, Input::File { name: name.clone(), size: content.len() }).map(|()| id)
            }
            (Answer::Text(text), Some(row)) => {
                self.remember_other_half(&row, text)?;
                self.advance(row, Input::Reply(text.clone()))?;
                match self.digression.take() {
                    Some(Digression::Flow(flow)) => {
                        self.gathered.borrow_mut().conversation.shown = None;
                        _ = self.start(&message.from, &Start { flow, text: Some(text.clone()), ..Start::default() })?
                    }
                    Some(Digression::Answer(answer)) => {
                        self.say("message", &json!({"text": answer}));
                        self.gathered.borrow_mut().conversation.shown = None;
                    }
                    None => {}
                }
                Ok(self.gathered.borrow().conversation.asking.last().copied().or(id))
            }
            _ if !self.gathered.borrow().advanced.is_empty() && message.run.is_some() => Ok(message.run),
            (Answer::Text(text), None) if message.run.is_none() => self.route(&message.from, text),
            _ => Err(Error::NotWaiting(match message.run {
                Some(run) => format!(
                    "the run {} is {}, and has no question open",
                    run.as_run(),
                    self.load(run)?.run.status.name()
                ),
                None => "the conversation has no question open".to_owned(),
            })),
        }
    }

    fn start(&self, who: &Identity, start: &Start) -> Result<Id> {
        let (installed, app) = (&self.installed, &self.installed.active.app);
        installed.check_open(self.tx)?;
        let flow = installed.active.flow(self.tx, app.flow_named(&start.flow), &installed.row.layout)?;
        if !flow.declared.enabled {
            return Err(Error::Invalid(format!("the flow `{}` is disabled", flow.id())));
        }
        // What an event starts can be tried by hand, but never by a customer.
        if !flow.surfaces.contains(&who.surface()) && flow.is_conversation()
            || !flow.is_conversation() && who.surface() == Surface::Customer
        {
            return Err(Error::Refused(format!(
                "the flow `{}` is not open to the {} surface",
                flow.id(),
                who.surface().name()
            )));
        }
        let launch =
            Launch { inputs: &Map::from(&start.inputs), text: start.text.as_deref(), form: start.form, trusted: false };
        let mut run =
            launch::new_run(Id::fresh(), &flow, app, &installed.locale, who.clone(), &launch).map_err(Error::Inputs)?;
        run.unattended = start.unattended;
        {
            let state = &mut self.gathered.borrow_mut().conversation;
            (state.menu, state.opening) = Default::default();
            if let Some(found) = start
                .text
                .as_ref()
                .map(|text| find_slots(text, &flow, app, self.hearing()))
                .filter(|found| !found.is_empty())
            {
                state.memory.entry(who.person().unwrap_or_default().into()).or_default().merge(&found);
            }
        }
        let id = run.id;
        self.advance(self.new_row(installed.active.id, run), Input::Start).map(|()| id)
    }

    /// "Friday at 9" answers a question for the day, and its time is offered when that is needed. So too the other way.
    fn remember_other_half(&self, row: &RunRow, text: &str) -> Result<()> {
        let is_time = match row.run.question() {
            _ if !text.trim().contains(' ') => return Ok(()),
            Some(question) if question.kind == Type::Date => true,
            Some(question) if question.kind == Type::Time && question.choices.is_empty() => false,
            _ => return Ok(()),
        };
        let version = self.runtime.version(self.tx, self.address.app, row.version)?;
        let flow = version.flow(self.tx, &row.run.flow, &self.installed.row.layout)?;
        let mut found = find_slots(text, &flow, &version.app, self.hearing());
        found
            .retain(|_, value| if is_time { matches!(value, Value::Time(_)) } else { matches!(value, Value::Date(_)) });
        if !found.is_empty() {
            let memory = &mut self.gathered.borrow_mut().conversation.memory;
            memory.entry(row.run.served().unwrap_or_default().into()).or_default().merge(&found);
        }
        Ok(())
    }

    fn hearing(&self) -> Hearing<'_> {
        Hearing { locale: &self.installed.locale, now: self.now }
    }

    fn router(&self) -> Result<&(Vec<Arc<Flow>>, Router)> {
        let version = &self.installed.active;
        if let Some(router) = version.router.get() {
            return Ok(router);
        }
        let flows: Vec<Arc<Flow>> = version
            .flows(self.tx)?
            .iter()
            .filter_map(|compiled| compiled.runnable(&version.app).ok())
            .filter(|flow| flow.is_conversation())
            .collect();
        let route = |flow: &Arc<Flow>| Route {
            id: flow.id().to_owned(),
            name: flow.name().to_owned(),
            description: flow.declared.description.clone().unwrap_or_default(),
            intents: flow.intents.clone(),
        };
        let router = Router::new(
            &flows.iter().map(route).collect::<Vec<_>>(),
            self.installed.locale.words.clone(),
            self.runtime.embedder()?,
        );
        Ok(version.router.get_or_init(|| (flows, router)))
    }

    pub fn search(&self, query: &str, limit: usize) -> Result<Vec<Passage>> {
        let shelves = [self.installed.row.space, self.address.app];
        Ok(knowledge::search(self.tx, shelves, query, limit, &self.installed.locale.words, self.runtime.embedder()?)?)
    }

    fn faq(&self, text: &str) -> Result<Option<String>> {
        let embedder = self.runtime.embedder()?;
        Ok(self
            .search(text, 3)?
            .into_iter()
            .find(|passage| {
                passage.faq && is_same_question(text, &passage.title, &self.installed.locale.words, embedder)
            })
            .map(|passage| passage.text))
    }

    pub fn digression_of(&self, text: &str, surface: Surface, current: &str) -> Result<Option<Digression>> {
        if let Some(answer) = self.faq(text)? {
            return Ok(Some(Digression::Answer(answer)));
        }
        let (flows, router) = self.router()?;
        let asked = router
            .clearly(text, &|index| flows[index].is_offered_on(surface), self.runtime.embedder()?)
            .map(|index| flows[index].id());
        Ok(asked.filter(|flow| *flow != current).map(|flow| Digression::Flow(flow.to_owned())))
    }

    /// With no question open, the text picks from the menu, asks a known question, or names a flow.
    fn route(&self, who: &Identity, text: &str) -> Result<Option<Id>> {
        self.installed.check_open(self.tx)?;
        let (state, (flows, router)) = (self.gathered.borrow().conversation.clone(), self.router()?);
        let is_offered = |index: usize| flows[index].is_offered_on(who.surface());
        let launch = |flow: &str, text: &str| {
            self.start(who, &Start { text: Some(text.to_owned()), ..Start::flow(flow) }).map(Some)
        };
        let menu: Vec<Choice> =
            state.menu.iter().map(|(flow, label)| Choice::new(flow.clone(), label.clone())).collect();
        let only = state
            .menu
            .first()
            .filter(|_| {
                menu.len() == 1 && self.hearing().read(Type::Boolean, text).is_ok_and(|heard| heard.value.is_true())
            })
            .map(|_| Picked::These(vec![0]));
        if let Picked::These(found) =
            only.unwrap_or_else(|| pick(text, &menu.iter().collect::<Vec<_>>(), None, self.hearing()))
        {
            return launch(
                self.installed.active.app.flow_named(&state.menu[found[0]].0),
                &format!("{} {text}", state.opening.unwrap_or_default()).trim().chars().take(4000).collect::<String>(),
            );
        }
        let named = self.installed.active.app.flow_named(text.trim());
        if (0..flows.len()).any(|index| is_offered(index) && flows[index].id() == named) {
            return launch(named, text);
        }
        if let Some(answer) = self.faq(text)? {
            self.say("message", &json!({"text": answer}));
            self.gathered.borrow_mut().conversation.menu.clear();
            return Ok(None);
        }
        let (prompt, offered) = match router.route(text, &is_offered, self.runtime.embedder()?) {
            Routed::Sure(index) => return launch(flows[index].id(), text),
            Routed::Unsure(likely) if likely.is_empty() => {
                ("menu", (0..flows.len()).filter(|index| is_offered(*index)).take(MENU).collect())
            }
            Routed::Unsure(likely) => ("menu_unsure", likely),
        };
        let choices: Vec<Choice> =
            offered.into_iter().map(|index| Choice::new(flows[index].id(), flows[index].name())).collect();
        let menu = choices.iter().map(|choice| (choice.value.canonical(), choice.label.clone())).collect();
        self.say(
            "ask",
            &Question {
                field: "flow".into(),
                text: self.installed.locale.say(prompt, &[]),
                choices,
                ..Question::default()
            }
            .payload(),
        );
        let state = &mut self.gathered.borrow_mut().conversation;
        (state.menu, state.opening) = (menu, (prompt != "menu").then(|| text.to_owned()));
        Ok(None)
    }
}
