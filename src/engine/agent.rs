//! The `agent` step. Each model call is an outside call, and each tool that the model asks for takes the
//! engine's own path, so a crash repeats neither and the trust boundary is the same one.

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::fault::Fault;
use super::machine::{Machine, Next, Stepped};
use super::tool::{Invoked, Resolved};
use super::{Target, launch};
use crate::compile::{Flow, Step, Tool};
use crate::model::step::{self, Kind, MemoryScope};
use crate::model::{Agent, Expected, Surface, is_reserved};
use crate::trust::{Parameter, Source};
use crate::value::{self, Locale, Map, Names, Value};

/// The most model calls that one step makes, whatever the flow's limits.
const ROUNDS: u32 = 25;

/// An agent step under way. It is part of the stored snapshot.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Conversing {
    instructions: String,
    messages: Vec<Value>,
    /// The tool calls that the model has asked for and not yet had answered.
    pending: Vec<Value>,
    scope: Option<String>,
    rounds: u32,
}

impl Conversing {
    pub fn is_using_tool(&self) -> bool {
        !self.pending.is_empty()
    }
}

/// All that an agent's instructions can see.
struct Bound<'a>(&'a Map, &'a Machine<'a>);

impl Names for Bound<'_> {
    fn value(&self, name: &str) -> Option<Value> {
        self.0.get(name).cloned().or_else(|| ["now", "today"].contains(&name).then(|| self.1.context(name)).flatten())
    }

    fn is_variable(&self, name: &str) -> bool {
        self.0.get(name).is_some()
    }

    fn locale(&self) -> &Locale {
        self.1.env.locale
    }
}

/// A tool's name as the chat-completions API allows it.
fn wire_name(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

impl<'a> Machine<'a> {
    /// Fails the run, before any model is called, if an agent that it can reach lacks a required parameter.
    pub fn check_agents(&self) -> Result<(), Fault> {
        if self.run.caller.is_some() {
            return Ok(());
        }
        let given = self
            .frame()
            .vars
            .iter()
            .filter(|(_, var)| !var.value.is_null())
            .map(|(name, _)| name.to_string())
            .collect();
        self.check_flow(self.env.flow, given, &mut vec![self.run.flow.to_string()]).map_err(Fault::fatal)
    }

    fn check_flow(&self, flow: &Flow, given: Vec<String>, visited: &mut Vec<String>) -> Result<(), String> {
        let has_default = |name: &str| {
            flow.declared
                .inputs
                .iter()
                .any(|input| input.name == name && input.default.as_ref().is_none_or(|default| !default.0.is_empty()))
        };
        let supplies = |name: &str| {
            given.iter().any(|known| known == name)
                || flow.facts.setters.contains_key(name)
                || has_default(name)
                || flow.declared.constants.contains_key(name)
        };
        for step in &flow.steps {
            let callees: Vec<(&String, Vec<String>)> = match &step.kind {
                Kind::Call(call) => vec![(&call.flow, step.mappings().iter().map(|(key, _)| key.clone()).collect())],
                Kind::Agent(used) => {
                    let Some(agent) = self.env.app.agents.get(&used.agent) else { continue };
                    if let Some(lacking) = agent
                        .parameters
                        .iter()
                        .find(|parameter| parameter.must_be_given() && !supplies(&parameter.name))
                    {
                        return Err(format!(
                            "the agent `{}` needs the parameter `{}`, which the run does not supply",
                            agent.id, lacking.name
                        ));
                    }
                    agent
                        .tools
                        .iter()
                        .filter(|name| Tool::named(name, None, self.env.app).is_none())
                        .map(|name| (name, Vec::new()))
                        .collect()
                }
                _ => continue,
            };
            for (name, given) in callees {
                if !visited.contains(name) {
                    visited.push(name.clone());
                    self.check_flow(&*self.env.world.flow(name)?, given, visited)?;
                }
            }
        }
        Ok(())
    }

    pub fn model_calls_left(&self) -> Option<u64> {
        let limit = [self.env.flow.declared.limits.max_llm_calls, self.run.model_budget].into_iter().flatten().min();
        limit.map(|limit| limit.saturating_sub(self.run.usage.model_calls))
    }

    fn agent_of(&self, step: &Step) -> Result<&'a Agent, Fault> {
        let name = if let Kind::Agent(used) = &step.kind { used.agent.as_str() } else { "" };
        self.env
            .app
            .agents
            .get(name)
            .map(|agent| &agent.value)
            .ok_or_else(|| Fault::fatal(format!("there is no agent `{name}`")))
    }

    pub fn agent(&mut self, step: &'a Step, used: &step::Agent) -> Stepped {
        let agent = self.agent_of(step)?;
        let state = match self.frame().agent.clone() {
            Some(state) => state,
            None => Box::new(self.begin(step, used, agent)?),
        };
        self.frame_mut().agent = Some(state.clone());
        if let Some(call) = state.pending.first() {
            return self.use_tool(step, agent, call);
        }
        if self.model_calls_left() == Some(0) || state.rounds >= ROUNDS {
            return Err(Fault::fatal(format!(
                "the agent `{}` is over the limit of model calls (`limits.max_llm_calls`)",
                agent.id
            )));
        }
        let messages: Vec<Json> = [json!({"role": "system", "content": state.instructions})]
            .into_iter()
            .chain(state.messages.iter().map(Value::to_json))
            .collect();
        let mut request = json!({"messages": messages});
        if let Some(model) = &agent.model {
            request["model"] = json!(model);
        }
        if !agent.tools.is_empty() {
            request["tools"] = agent.tools.iter().map(|name| self.describe_tool(name)).collect::<Result<_, _>>()?;
        }
        if !agent.output.is_empty() {
            request["response_format"] = json!({"type": "json_schema", "json_schema": {"name": wire_name(&agent.id), "schema": output_schema(agent)}});
        }
        self.call_outside(Target::Model { agent: agent.id.as_str().into(), request: (&request).into() })
    }

    fn begin(&mut self, step: &Step, used: &step::Agent, agent: &Agent) -> Result<Conversing, Fault> {
        let mut bound = Map::new();
        for parameter in &agent.parameters {
            let own = self
                .var(&parameter.name)
                .map(|var| &var.value)
                .or(self.env.flow.constant(step, &parameter.name))
                .filter(|value| !value.is_empty());
            let fault = |why: String| {
                Fault::new(format!("the agent `{}` needs the parameter `{}`: {why}", agent.id, parameter.name))
            };
            let value = own
                .or(parameter.default.as_ref().map(|default| &default.0))
                .ok_or_else(|| fault("it has no value".to_owned()))?;
            let kept = value.as_map().is_some() && parameter.kind.is_free_text();
            bound.insert(
                &parameter.name,
                if kept {
                    value.clone()
                } else {
                    parameter
                        .expected()
                        .accept(value, self.env.locale)
                        .map_err(|why| fault(why.explain(self.env.locale)))?
                },
            );
        }
        let mut instructions = agent.instructions.render(&Bound(&bound, self)).map_err(Fault::new)?.text;
        let unnamed = bound.iter().filter(|(name, value)| {
            !value.is_empty() && agent.instructions.uses.iter().all(|used| value::split_path(&used.path).0 != *name)
        });
        unnamed.for_each(|(name, value)| instructions += &format!("\n{name}: {}", value.to_json_text()));
        if !agent.output.is_empty() {
            instructions += &format!("\nAnswer with one JSON object that fits this schema: {}", output_schema(agent));
        }
        let scope = used.memory.as_ref().map(|memory| {
            let run = if memory.scope == MemoryScope::Root { self.run.root() } else { self.run.id };
            format!("{}:{}", run.as_run(), memory.suffix.as_deref().unwrap_or(&agent.id))
        });
        let input = self
            .render_optional(used.input.as_ref())?
            .or_else(|| Some(self.var("launch_text")?.value.canonical().into()));
        let mut messages = scope.as_deref().map(|scope| self.env.world.transcript(scope)).unwrap_or_default();
        messages.push(Map::new().with("role", "user").with("content", input.unwrap_or_default()).into());
        self.emit("agent.started", &json!({"agent": agent.id, "parameters": value::Json(&bound), "memory_scopes": scope.iter().collect::<Vec<_>>()}));
        Ok(Conversing { instructions, messages, scope, ..Conversing::default() })
    }

    fn describe_tool(&self, name: &str) -> Result<Json, Fault> {
        let app = self.env.app;
        let (description, parameters) = match Tool::named(name, None, app) {
            Some(tool) => {
                let entity = if let Tool::Entity(entity, _) = &tool { app.entities.get(entity) } else { None };
                let property = |name: String| {
                    let field = entity.and_then(|entity| entity.field(&name)).map(|field| field.expected.clone());
                    let kind = match name.as_str() {
                        "filter" | "if" => value::Type::Json,
                        "limit" | "skip" | "expected_version" => value::Type::Integer,
                        _ => value::Type::String,
                    };
                    (name, field.unwrap_or(Expected::of(kind)).schema(None))
                };
                let properties: serde_json::Map<_, _> = tool
                    .parameters(app)
                    .unwrap_or_default()
                    .into_iter()
                    .filter(|name| !is_reserved(name))
                    .map(property)
                    .collect();
                (
                    app.tools.get(name).and_then(|tool| tool.description.clone()),
                    json!({"type": "object", "properties": properties, "required": tool.required(app, &|_| false)}),
                )
            }
            None => {
                let flow = self.env.world.flow(name).map_err(Fault::new)?;
                (
                    flow.declared.description.clone(),
                    launch::schema(&flow, app, self.run.identity.surface() == Surface::Staff),
                )
            }
        };
        Ok(
            json!({"type": "function", "function": {"name": wire_name(name), "description": description.unwrap_or_else(|| name.to_owned()), "parameters": parameters}}),
        )
    }

    fn use_tool(&mut self, step: &'a Step, agent: &Agent, call: &Value) -> Stepped {
        let wanted = call.at("function.name").map(Value::canonical).unwrap_or_default();
        let arguments = match call.at("function.arguments") {
            Some(Value::Text(text)) if !text.trim().is_empty() => Value::parse_json(text).unwrap_or_default(),
            Some(Value::Map(map)) => Value::Map(map.clone()),
            _ => Map::new().into(),
        };
        let (Some(name), Some(arguments)) =
            (agent.tools.iter().find(|name| wire_name(name) == wanted), arguments.as_map())
        else {
            return Ok(self.tool_answered(Err(Fault::new(format!(
                "`{wanted}` is not one of your tools, or its arguments are not a JSON object"
            )))));
        };
        let Some(tool) = Tool::named(name, None, self.env.app) else {
            let as_staff = self.run.identity.surface() == Surface::Staff;
            let callee = self.env.world.flow(name).map_err(Fault::new)?;
            let (mut inputs, mut stripped) = (arguments.clone(), Vec::new());
            inputs.retain(|key, _| {
                launch::accepted(key, &callee, self.env.app, as_staff).is_some() || {
                    stripped.push(key.to_owned());
                    false
                }
            });
            self.emit(
                "tool.called",
                &json!({"tool": name, "params": value::Json(&inputs), "sources": {}, "stripped": stripped}),
            );
            return self.start_child(name, &inputs, false, None);
        };
        let parameter = |(key, value): (&str, &Value)| Parameter {
            key: key.into(),
            value: value.clone(),
            source: Source::Model,
            from: agent.id.as_str().into(),
            answers: Vec::new(),
        };
        let declared = tool.parameters(self.env.app);
        let is_taken = |key: &str| {
            is_reserved(key)
                || declared.as_ref().is_none_or(|names| names.iter().any(|name| name == value::split_path(key).0))
        };
        if let Some(stray) = arguments.keys().find(|key| !is_taken(key)) {
            return Ok(self.tool_answered(Err(Fault::new(format!("`{wanted}` has no parameter `{stray}`")))));
        }
        Ok(
            match self.invoke(
                step,
                &tool,
                name,
                &Resolved { given: arguments.iter().map(parameter).collect(), omitted: Vec::new() },
            ) {
                Ok(Invoked::Waiting(next)) => next,
                Ok(Invoked::Done(value)) => self.tool_answered(Ok(value)),
                Err(fault) => self.tool_answered(Err(fault)),
            },
        )
    }

    /// Tells the model what its tool gave. A tool's failure is the model's to deal with.
    pub fn tool_answered(&mut self, result: Result<Value, Fault>) -> Next {
        result
            .as_ref()
            .err()
            .and_then(|fault| fault.call.as_ref())
            .into_iter()
            .for_each(|call| self.emit("tool.called", call));
        let content =
            result.map_or_else(|fault| json!({"error": fault.reason}).to_string(), |value| value.to_json_text());
        self.frame_mut().wait = None;
        if let Some(state) = self.frame_mut().agent.as_mut().filter(|state| state.is_using_tool()) {
            let id = state.pending.remove(0).get("id").cloned();
            state
                .messages
                .push(Map::new().with("role", "tool").with("tool_call_id", id).with("content", content).into());
        }
        Next::Stay
    }

    pub fn model_answered(&mut self, response: &Value) -> Stepped {
        let Some(step) = self.at() else { return Ok(Next::Stay) };
        let agent = self.agent_of(step)?;
        let tokens = |path: &str| {
            response
                .at(path)
                .and_then(Value::as_integer)
                .and_then(|count| u32::try_from(count).ok())
                .map_or(0, u64::from)
        };
        let (input_tokens, output_tokens) = (tokens("usage.prompt_tokens"), tokens("usage.completion_tokens"));
        self.run.usage.model_calls += 1;
        self.run.usage.input_tokens += input_tokens;
        self.run.usage.output_tokens += output_tokens;
        self.emit(
            "agent.called",
            &json!({"agent": agent.id, "input_tokens": input_tokens, "output_tokens": output_tokens}),
        );
        let fault = |why: &str| Fault::new(format!("the agent `{}` {why}", agent.id));
        let message = response.at("choices.0.message").ok_or_else(|| fault("got a response with no message"))?;
        if response.at("choices.0.finish_reason").and_then(Value::as_str) == Some("length") {
            return Err(fault("was cut off at the model's length limit"));
        }
        let (content, calls) = (
            message.get("content").map(Value::canonical).unwrap_or_default(),
            message.get("tool_calls").and_then(Value::as_items).unwrap_or_default(),
        );
        let result =
            if calls.is_empty() { Some(self.agent_result(agent, &content).map_err(|why| fault(&why))?) } else { None };
        let Some(state) = self.frame_mut().agent.as_mut() else { return Ok(Next::Stay) };
        let said = Map::new().with("role", "assistant").with("content", content);
        state.messages.push(if calls.is_empty() { said } else { said.with("tool_calls", calls.to_vec()) }.into());
        (state.pending, state.rounds) = (calls.to_vec(), state.rounds + 1);
        let Some(result) = result else { return Ok(Next::Stay) };
        if let Some(scope) = state.scope.take() {
            let messages = std::mem::take(&mut state.messages);
            self.env.world.save_transcript(&scope, &messages);
        }
        self.set_result(step, result, Source::Model, Vec::new());
        Ok(Next::On)
    }

    /// The model's text, or the declared fields of its JSON, each in its type.
    fn agent_result(&self, agent: &Agent, content: &str) -> Result<Value, String> {
        if agent.output.is_empty() {
            return Some(content.trim())
                .filter(|text| !text.is_empty())
                .map(Value::from)
                .ok_or_else(|| "gave an empty answer".to_owned());
        }
        let object = content
            .find('{')
            .zip(content.rfind('}'))
            .and_then(|(start, end)| Value::parse_json(content.get(start..=end)?).ok());
        let object = object.ok_or("did not answer with a JSON object")?;
        let field = |field: &crate::model::Input| {
            let value = object.get(&field.name).or(field.default.as_ref().map(|default| &default.0));
            let value = value
                .cloned()
                .or((!field.required).then_some(Value::Null))
                .ok_or_else(|| format!("left out `{}`", field.name))?;
            let value = field.expected().accept(&value, &Locale { decimal_comma: false, ..self.env.locale.clone() });
            Ok((
                field.name.clone(),
                value.map_err(|why| format!("gave a bad `{}`: {}", field.name, why.explain(self.env.locale)))?,
            ))
        };
        Ok(agent.output.iter().map(field).collect::<Result<Map, String>>()?.into())
    }
}

fn output_schema(agent: &Agent) -> Json {
    let properties: serde_json::Map<_, _> =
        agent.output.iter().map(|field| (field.name.clone(), field.expected().schema(field.help.as_deref()))).collect();
    let required: Vec<&str> =
        agent.output.iter().filter(|field| field.must_be_given()).map(|field| field.name.as_str()).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}
