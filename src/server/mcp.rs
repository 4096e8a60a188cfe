//! An app's flows as MCP tools, under one identity. No tool answers an approval or takes an authority field.

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, JsonObject, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::engine::launch;
use crate::model::Surface;
use crate::runtime::{App, Error, Result, Start, Turn};
use crate::trust::Identity;

const CONTINUE: &str = "continue_run";

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Continue {
    /// The run that is waiting.
    run_id: String,
    /// The answer to its question. Without it, this only looks at where the run stands.
    text: Option<String>,
}

#[derive(Clone)]
struct Flows {
    app: App,
    who: Identity,
}

impl Flows {
    fn tools(&self) -> Result<Vec<Tool>> {
        let (version, surface) = (self.app.read(|_, installed| Ok(installed.active.clone()))?, self.who.surface());
        let tool = |name: &str, about: &str, schema: Json| {
            Tool::new(name.to_owned(), about.to_owned(), schema.as_object().cloned().unwrap_or_default())
        };
        let flows = self
            .app
            .flows()?
            .into_iter()
            .filter(|flow| flow.is_offered_on(surface) && self.app.flow(flow.id()).is_ok());
        let tools = flows.map(|flow| {
            tool(
                flow.id(),
                flow.declared.description.as_deref().unwrap_or(flow.name()),
                launch::schema(&flow, &version.app, surface == Surface::Staff),
            )
        });
        Ok(tools
            .chain([tool(
                CONTINUE,
                "Answer the question that a run is waiting on.",
                json!(schemars::schema_for!(Continue)),
            )])
            .collect())
    }

    fn call(&self, name: &str, arguments: JsonObject) -> Result<Json> {
        let (workspace, no_tool) = (&self.app.workspace, || Error::NotFound(format!("there is no tool `{name}`")));
        let turn = if name == CONTINUE {
            let Continue { run_id, text } =
                Continue::deserialize(Json::Object(arguments)).map_err(|why| Error::Invalid(why.to_string()))?;
            let row = workspace.runtime.read(|tx| workspace.row(tx, &run_id))?;
            if row.conversation.app != self.app.id || row.conversation.party != self.who.party() {
                return Err(Error::NotFound(format!("there is no run {run_id}")));
            }
            text.map_or_else(
                || Ok(Turn { run_id: Some(run_id.clone()), status: Some(row.run.status), ..Turn::default() }),
                |text| workspace.reply(&run_id, &text),
            )?
        } else if self
            .app
            .flow(name)
            .map_err(|why| if matches!(why, Error::NotFound(_)) { no_tool() } else { why })?
            .is_conversation()
        {
            self.app.start(self.who.clone(), Start { inputs: arguments, form: true, ..Start::flow(name) })?
        } else {
            return Err(no_tool());
        };
        let (run_id, said) =
            (turn.run_id.as_deref().unwrap_or_default(), turn.events.iter().filter(|event| event.kind == "message"));
        let (messages, waits): (Vec<Json>, _) =
            (said.map(|event| event.payload()["text"].take()).collect(), workspace.waits(run_id)?);
        Ok(json!({
            "run_id": run_id, "status": turn.status, "messages": messages, "output": workspace.run(run_id)?["output"],
            "question": waits.iter().find_map(|wait| wait.get("question")), "waiting_for": waits.iter().map(|wait| &wait["reason"]).collect::<Vec<_>>(),
        }))
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> std::result::Result<T, ErrorData> {
        let this = self.clone();
        tokio::task::spawn_blocking(move || work(&this))
            .await
            .map_err(|why| ErrorData::internal_error(why.to_string(), None))
    }
}

impl ServerHandler for Flows {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("askflow", env!("CARGO_PKG_VERSION")))
            .with_instructions("Each tool starts a business flow. If a result has a `question`, put it to the user and send their answer with continue_run.")
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> std::result::Result<ListToolsResult, ErrorData> {
        self.blocking(Self::tools)
            .await?
            .map(ListToolsResult::with_all_items)
            .map_err(|why| ErrorData::internal_error(why.to_string(), None))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> std::result::Result<CallToolResponse, ErrorData> {
        Ok(match self.blocking(move |this| this.call(&request.name, request.arguments.unwrap_or_default())).await? {
            Ok(result) if result["status"] != "failed" => CallToolResult::structured(result),
            Ok(result) => CallToolResult::structured_error(result),
            Err(why) => CallToolResult::structured_error(json!({"error": why.to_string()})),
        }
        .into())
    }
}

/// Serves on standard input and output, until the client hangs up.
pub fn mcp(app: App, who: Identity) -> Result<()> {
    // `app` outlives the asynchronous code, because a PostgreSQL connection cannot be closed from inside it.
    let flows = Flows { app: app.clone(), who };
    let served = super::async_runtime()?.block_on(async {
        flows
            .serve(rmcp::transport::stdio())
            .await
            .map_err(|why| why.to_string())?
            .waiting()
            .await
            .map_err(|why| why.to_string())
    });
    served.map(drop).map_err(Error::Invalid)
}
