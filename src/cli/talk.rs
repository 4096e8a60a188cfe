//! `run`, `chat` and `resume`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use clap::Args;
use parking_lot::Mutex;
use serde_json::Value as Json;

use super::out::{self, note, plain};
use super::picker::{Picker, Picking};
use super::terminal::Replies;
use super::{Exit, Global, open, pair};
use crate::runtime::Command;
use crate::source::{Reader, folder, limits};
use crate::testing::Recorder;
use crate::value::Plain;
use crate::{Answer, App, Error, Identity, Message, Start, Surface, Turn, Workspace};

#[derive(Args)]
pub struct Who {
    /// Act as this customer, who is created on first use
    #[arg(long = "as", value_name = "PERSON", conflicts_with_all = ["staff", "serving"])]
    pub customer: Option<String>,
    /// Act as this member of staff
    #[arg(long, value_name = "NAME")]
    pub staff: Option<String>,
    /// The customer that staff are serving
    #[arg(long = "for", value_name = "PERSON", requires = "staff")]
    serving: Option<String>,
}

impl Who {
    pub fn identity(&self) -> Option<Identity> {
        self.customer
            .as_deref()
            .map(Identity::customer)
            .or(self.staff.as_deref().map(|name| Identity::staff(name).serving(self.serving.as_deref())))
    }

    /// With nobody named, a local customer if the app has anything for customers, and otherwise local staff.
    pub fn in_app(&self, app: &App) -> Result<Identity> {
        if let Some(named) = self.identity() {
            return Ok(named);
        }
        let has_customers = app.flows()?.iter().any(|flow| flow.is_offered_on(Surface::Customer));
        Ok(local_user(if has_customers { Surface::Customer } else { Surface::Staff }))
    }
}

fn local_user(surface: Surface) -> Identity {
    if surface == Surface::Customer { Identity::customer("local") } else { Identity::staff("local") }
}

#[derive(Args)]
struct Saying {
    /// A reply; repeat it for each question. Without it, replies come from standard input
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    say: Vec<String>,
    /// Makes the command safe to repeat: the same id gets the stored replies
    #[arg(long, value_name = "ID")]
    message_id: Option<String>,
}

#[derive(Args)]
pub struct Chat {
    /// A flow file, app folder, bundle file or installed app id
    target: String,
    #[command(flatten)]
    who: Who,
    #[command(flatten)]
    saying: Saying,
    /// Continue this conversation, or start one of this name
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
    /// Refuse sources that have no trusted signature
    #[arg(long)]
    require_signature: bool,
    /// Save the conversation as a test case
    #[arg(long, value_name = "FILE", conflicts_with = "conversation")]
    record: Option<PathBuf>,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    chat: Chat,
    /// The flow's id, where the target has several
    flow: Option<String>,
    /// An input; repeat it for each
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    input: Vec<(String, String)>,
    /// A JSON or YAML file of inputs
    #[arg(long, value_name = "FILE")]
    inputs: Option<PathBuf>,
    /// The launch message, which the flow sees as launch_text
    #[arg(long)]
    text: Option<String>,
    /// Refuse missing inputs, and read no replies
    #[arg(long, conflicts_with = "say")]
    no_ask: bool,
}

#[derive(Args)]
pub struct Resume {
    run: String,
    /// Move the run to this version of its app first, or to `latest`
    #[arg(long, value_name = "V")]
    version: Option<String>,
    #[command(flatten)]
    saying: Saying,
}

/// A conversation in the terminal.
struct Talk<'a> {
    global: &'a Global,
    workspace: Workspace,
    replies: Replies,
    message_id: Option<&'a str>,
    /// How many replies have been sent.
    sent: usize,
    /// What to print if the process is interrupted.
    way_back: Arc<Mutex<Option<String>>>,
    recorder: Option<Recorder>,
}

/// Prints events as they come, as JSON or for a person.
pub fn printer<'a>(global: &'a Global, replies: &'a Replies) -> impl FnMut(&[crate::Event]) + 'a {
    |events| {
        events.iter().for_each(|event| if global.json { out::json(event) } else { replies.show(event) });
        out::flush();
    }
}

/// Says what a run that has not ended is waiting for, and the command that moves it on.
pub fn explain_wait(global: &Global, workspace: &Workspace, run: &str) -> Result<()> {
    let open = workspace.waits(run)?;
    for wait in &open {
        let named = if open.len() > 1 { format!("{run} --wait {}", plain(&wait["id"])) } else { run.to_owned() };
        let (what, command) = match wait["reason"].as_str().unwrap_or_default() {
            "question" => ("Saved. To go on".to_owned(), format!("resume {run}")),
            "approval" => {
                (format!("Waiting for approval ({}). To give it", plain(&wait["message"])), format!("approve {named}"))
            }
            "attention" => (
                format!(
                    "The call to {} may or may not have happened ({}). Find out, then",
                    plain(&wait["tool"]),
                    plain(&wait["message"])
                ),
                format!("runs resolve {named} --done|--retry|--fail"),
            ),
            "handoff" => {
                ("Handed over to staff. When it is settled".to_owned(), format!("runs resolve {named} --done"))
            }
            "event" => {
                (format!("Waiting for the event {}. To look", plain(&wait["event"])), format!("runs show {run}"))
            }
            _ => (
                format!("Waiting until {}. A worker takes it from there, or", plain(&wait["deadline"])),
                format!("resume {run}"),
            ),
        };
        note(&format!("{what}: {}", global.command(&command)));
    }
    Ok(())
}

impl<'a> Talk<'a> {
    fn new(global: &'a Global, workspace: Workspace, saying: &'a Saying, silent: bool) -> Result<Self> {
        let way_back = Arc::<Mutex<Option<String>>>::default();
        let known = way_back.clone();
        ctrlc::set_handler(move || {
            known.lock().iter().for_each(|command| note(&format!("\nSaved. To go on: {command}")));
            std::process::exit(Exit::Waiting as i32);
        })?;
        let replies = Replies::new(&saying.say, silent, global.json)?;
        Ok(Self {
            global,
            workspace,
            replies,
            message_id: saying.message_id.as_deref(),
            sent: 0,
            way_back,
            recorder: None,
        })
    }

    /// Each turn of one command has its own id: the given one, then that with a number.
    fn turn_id(&self) -> Option<String> {
        self.message_id.map(|id| if self.sent == 0 { id.to_owned() } else { format!("{id}#{}", self.sent) })
    }

    fn perform(&mut self, command: Command) -> Result<Turn> {
        let answer = if let Command::Message { message, .. } = &command { Some(message.answer.clone()) } else { None };
        let (mut print, global) = (printer(self.global, &self.replies), self.global);
        let turn = self.workspace.runtime.perform(command, &mut |events| {
            let root = events.iter().rev().find_map(|event| event.runs[1]);
            root.into_iter()
                .for_each(|run| *self.way_back.lock() = Some(global.command(&format!("resume {}", run.as_run()))));
            print(events);
        })?;
        self.recorder.as_mut().zip(answer).into_iter().for_each(|(recorder, answer)| recorder.turn(&answer, &turn));
        Ok(turn)
    }

    /// Sends replies for as long as there are any and `goes_on` says so. `address` makes the command for one.
    fn converse(
        &mut self,
        mut turn: Turn,
        goes_on: fn(&Turn) -> bool,
        address: &dyn Fn(Answer, Option<String>) -> crate::Result<Command>,
    ) -> Result<Turn> {
        let mut question = turn.question();
        if let Some(run) = turn.run_id.as_ref().filter(|_| turn.asking && question.is_none()) {
            question = self.workspace.waits(run)?.iter().rev().find_map(|wait| wait.get("question").cloned());
            question.iter().filter(|_| !self.global.json).for_each(|question| self.replies.show_question(question));
        }
        while goes_on(&turn)
            && let Some(reply) = self.replies.next(question.as_ref(), !self.global.json)?
        {
            let path = Some(Path::new(reply.trim()))
                .filter(|path| question.as_ref().is_some_and(|question| question["file"] == true) && path.is_file());
            let file = path.map(|path| {
                folder::read_at_most(path, limits::PAYLOAD_BYTES + 1)
                    .map(|bytes| Answer::File(path.file_name().unwrap_or_default().to_string_lossy().into(), bytes))
            });
            self.sent += 1;
            turn = self.perform(address(file.transpose()?.unwrap_or(Answer::Text(reply)), self.turn_id())?)?;
            question = turn.question();
        }
        Ok(turn)
    }

    fn finish(self, turn: &Turn, record: Option<&Path>) -> Result<Exit> {
        if let Replies::Given(unused) = &self.replies
            && !unused.is_empty()
        {
            note(&format!(
                "Not used, because nothing more was asked: {}",
                unused.iter().map(|reply| format!("{reply:?}")).collect::<Vec<_>>().join(", ")
            ));
        }
        if let Some((recorder, path)) = self.recorder.zip(record) {
            recorder.save(path)?;
        }
        turn.run_id
            .iter()
            .filter(|_| Exit::from(turn.status) == Exit::Waiting)
            .try_for_each(|run| explain_wait(self.global, &self.workspace, run))?;
        Ok(turn.status.into())
    }
}

impl Chat {
    /// `opening` is the first turn, if there is one before the first reply.
    fn talk(
        &self,
        mut talk: Talk,
        app: &App,
        who: Identity,
        opening: Option<Answer>,
        goes_on: fn(&Turn) -> bool,
    ) -> Result<Exit> {
        // A repeated command has to find its first conversation, even where none is named.
        let by_message = self.saying.message_id.as_ref().map(|id| format!("message:{id}"));
        let conversation =
            self.conversation.clone().or(by_message).unwrap_or_else(|| crate::value::Id::fresh().spell("conv_").into());
        if let Some(path) = self.record.as_ref().filter(|path| path.exists()) {
            bail!("{} is already there; give `--record` a new file", path.display());
        }
        talk.recorder = self.record.as_ref().map(|_| Recorder::new(app, &who)).transpose()?;
        let address = |answer, id| {
            Command::message(app.id, Message { id, ..Message::new(who.clone(), answer).within(&conversation) })
        };
        let first = opening.map(|answer| talk.perform(address(answer, talk.turn_id())?)).transpose()?;
        let last = talk.converse(first.unwrap_or_default(), goes_on, &address)?;
        if last.asking && last.run_id.is_none() {
            note(&format!("Saved. To go on, repeat the command with `--conversation {conversation}`."));
            return talk.finish(&last, self.record.as_deref()).map(|_| Exit::Waiting);
        }
        talk.finish(&last, self.record.as_deref())
    }

    pub fn run(self, global: &Global) -> Result<Exit> {
        let workspace = global.workspace()?;
        let app = open(&workspace, &self.target, self.require_signature)?;
        let who = self.who.in_app(&app)?;
        let talk = Talk::new(global, workspace, &self.saying, false)?;
        if talk.replies.is_typed() {
            note("Say what you need, or press Enter for a menu. Ctrl-D leaves.");
        }
        self.talk(talk, &app, who, self.conversation.as_ref().map(|_| Answer::Look), |_| true)
    }
}

impl Run {
    fn flow_of(&self, app: &App, replies: &Replies) -> Result<String> {
        if let Some(flow) = self.flow.clone().or(app.flow.clone()) {
            return Ok(flow);
        }
        let (all, who) = (app.flows()?, self.chat.who.identity());
        let offered: Vec<_> = all
            .iter()
            .filter(|flow| {
                all.len() == 1
                    || flow.surfaces.iter().any(|surface| {
                        flow.is_offered_on(*surface) && who.as_ref().is_none_or(|who| who.surface() == *surface)
                    })
            })
            .collect();
        let picked = match offered.len() {
            1 => Some(0),
            2.. if replies.is_typed() => {
                out::say("Which flow?");
                match Picker::new(&offered.iter().map(|flow| out::one_line(flow.name())).collect::<Vec<_>>(), 0, false)
                    .ask()?
                {
                    Picking::These(picked) => picked.first().copied(),
                    Picking::Typed(id) => offered.iter().position(|flow| flow.id() == id),
                    Picking::Left => None,
                }
            }
            _ => None,
        };
        let ids = || all.iter().map(|flow| flow.id()).collect::<Vec<_>>().join(", ");
        picked.map(|index| offered[index].id().to_owned()).with_context(|| format!("name one of the flows: {}", ids()))
    }

    fn inputs(&self) -> Result<serde_json::Map<String, Json>> {
        let mut inputs = serde_json::Map::new();
        if let Some(path) = &self.inputs {
            let Plain(given) =
                Reader::strict(&folder::read_file(path, "inputs.yaml".to_owned())?).whole().map_err(Error::Findings)?;
            let Json::Object(given) = given.to_json() else { bail!("{} must hold a map of inputs", path.display()) };
            inputs = given;
        }
        inputs.extend(self.input.iter().map(|(name, value)| (name.clone(), value.as_str().into())));
        Ok(inputs)
    }

    pub fn run(self, global: &Global) -> Result<Exit> {
        let workspace = global.workspace()?;
        let app = open(&workspace, &self.chat.target, self.chat.require_signature)?;
        let talk = Talk::new(global, workspace, &self.chat.saying, self.no_ask)?;
        let flow = app.flow(&self.flow_of(&app, &talk.replies)?)?;
        let who = self.chat.who.identity().unwrap_or_else(|| {
            local_user(flow.surfaces.first().copied().filter(|_| flow.is_conversation()).unwrap_or(Surface::Staff))
        });
        let start = Start {
            inputs: self.inputs()?,
            text: self.text.clone(),
            form: self.no_ask,
            unattended: self.no_ask,
            or_continue: true,
            ..Start::flow(flow.id())
        };
        self.chat.talk(talk, &app, who, Some(Answer::Start(start)), |turn| turn.asking)
    }
}

impl Resume {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let workspace = global.workspace()?;
        let mut talk = Talk::new(global, workspace.clone(), &self.saying, false)?;
        if let Some(version) = &self.version {
            workspace.move_run(&self.run, version)?;
        }
        let address = |answer, id| workspace.message_to(&self.run, answer, id);
        let looked = talk.perform(address(Answer::Look, talk.turn_id())?)?;
        let woken = workspace.wake(&self.run, &mut printer(global, &talk.replies))?;
        let turn = woken.unwrap_or(looked);
        let is_over = turn.status.is_none_or(|status| !status.is_live());
        if turn.events.is_empty() && (is_over || !turn.asking && !self.saying.say.is_empty()) {
            let status = turn.status.map_or("gone", |status| status.name());
            return Err(Error::NotWaiting(format!("the run {} is {status}, and has no question open", self.run)).into());
        }
        // Once the first reply has found its run, a digression may take the next.
        let onward = |answer, id| {
            address(answer, id).map(|mut command| {
                if let Command::Message { message, .. } = &mut command {
                    message.run = None;
                }
                command
            })
        };
        let last = talk.converse(Turn { asking: turn.asking && !is_over, ..turn }, |turn| turn.asking, &onward)?;
        talk.finish(&last, None)
    }
}
