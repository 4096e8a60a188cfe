// @ts-check
// The console. Whatever comes from the server is added as text nodes, and never as markup.

/** @typedef {Record<string, any>} Json */
/** @typedef {Node | string | null | undefined | false} Child */

const [main, nav, who, fault] = /** @type {HTMLElement[]} */ (["main", "nav", "#who", "#fault"].map((name) => document.querySelector(name)));
/** @type {Json} */
let me = {};
/** What the chat page keeps while another page is shown. */
const chat = { app: "", person: "", conversation: "", log: element("div", { className: "log", role: "log", tabIndex: 0 }), after: 0, sending: false };
let poller = 0;

/** @type {(tag: string, properties?: Json, ...children: Child[]) => any} */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
  return made;
}

/** @type {(path: string, body?: Json | Blob) => Promise<any>} */
async function api(path, body) {
  const headers = { authorization: `Bearer ${sessionStorage.token}` };
  const response = await fetch(`v1/${path}`, body ? { method: "POST", headers, body: body instanceof Blob ? body : JSON.stringify(body) } : { headers });
  const result = response.headers.get("content-type") === "application/json" ? await response.json() : await response.text();
  if (!response.ok) throw new Error(result.error ?? response.statusText);
  return result;
}

/** Wraps a handler so that its failure is shown. @type {(work: (event?: any) => any) => (event?: Event) => Promise<void>} */
const guarded = (work) => async (event) => {
  event?.preventDefault();
  fault.hidden = true;
  try {
    await work(event);
  } catch (error) {
    Object.assign(fault, { hidden: false, textContent: /** @type {Error} */ (error).message });
  }
};

/** @type {(text: string, work: () => any, className?: string) => HTMLElement} */
const button = (text, work, className = "") => element("button", { type: "button", className, onclick: guarded(work) }, text);
/** @type {(text: string) => HTMLElement} */
const submit = (text) => element("button", { className: "primary" }, text);
/** @type {(status: string) => HTMLElement} */
const badge = (status) => element("span", { className: `status ${status.replace(/\W/g, "")}` }, status.replace("_", " "));
/** @type {(title: string, ...children: Child[]) => HTMLElement} */
const card = (title, ...children) => element("section", { className: "card" }, element("h2", {}, title), ...children);
/** @type {(value: any) => string} */
const text = (value) => (typeof value === "object" && value ? JSON.stringify(value) : String(value ?? ""));
/** @type {(run: Json) => HTMLElement} */
const link = (run) => element("a", { href: `#runs/${run.run_id}` }, titleOf(run));
/** @type {(run: Json) => string} */
const titleOf = (run) => run.title ?? me.apps.find((/** @type {Json} */ app) => run.app.endsWith(app.id))?.flows.find((/** @type {Json} */ flow) => flow.id === run.flow)?.name ?? run.flow;
/** @type {(options: [string, string][], properties: Json) => HTMLSelectElement} */
const select = (options, { value, ...properties }) => element("select", properties, ...options.map(([id, label]) => element("option", { value: id, selected: id === value }, label)));
/** @type {(headings: string[], rows: Child[][]) => HTMLElement} */
const table = (headings, rows) =>
  element("table", {}, ...[headings, ...rows].map((row, index) => element("tr", {}, ...row.map((cell) => element(index ? "td" : "th", {}, cell)))));
const named = () => (me.role === "channel" ? { person: chat.person } : {});
const personField = () => me.role === "channel" && element("input", { ariaLabel: "Customer", placeholder: "Customer", value: chat.person, oninput: (/** @type {any} */ event) => (chat.person = event.target.value) });

/** Adds what was said to the chat. @type {(said: Json, className?: string) => void} */
function show(said, className = "") {
  if (said.error) show({ text: said.error }, "warning");
  chat.log.append(element("p", { className: `bubble ${className}` }, said.text));
  const picked = new Set();
  /** @type {(choice: Json) => HTMLElement} */
  const offer = (choice) => {
    const label = [choice.label, choice.description].filter(Boolean).join(" · ");
    if (!said.multiple) return button(label, () => send(said.field ? { text: choice.label } : { flow: text(choice.value) }, choice.label));
    return element("label", { className: "row" }, element("input", { type: "checkbox", onchange: () => picked.delete(choice.label) || picked.add(choice.label) }), label);
  };
  const upload = guarded((event) => send(event.target.files[0], event.target.files[0].name));
  const offers = [
    said.suggested != null && button(`Use ${said.choices.find((/** @type {Json} */ choice) => choice.value === said.suggested)?.label ?? text(said.suggested)}`, () => send({ text: "" }, "Yes"), "primary"),
    ...(said.choices ?? []).map(offer),
    ...(said.type === "boolean" ? ["yes", "no"].map((word) => button(word, () => send({ text: word }, word))) : []),
    said.multiple && button("Send these", () => send({ text: [...picked].join("\n") }, [...picked].join(", ")), "primary"),
    said.file && element("input", { type: "file", ariaLabel: "File", onchange: upload }),
    said.optional && button("Skip", () => send({ text: "/skip" }, "Skip")),
  ].filter(Boolean);
  if (offers.length) chat.log.append(element("div", { className: "row choices" }, ...offers));
  chat.log.scrollTop = chat.log.scrollHeight;
}

/** @type {(turn: Json) => void} */
function showTurn(turn) {
  for (const event of turn.events) if (["message", "ask"].includes(event.kind)) show(event.payload);
}

/** @type {(message: Json | File, said: string) => Promise<void>} */
async function send(message, said) {
  // A second Enter or click would answer the next question too.
  if (chat.sending) return;
  chat.sending = true;
  const path = `apps/${encodeURIComponent(chat.app)}/conversations/${encodeURIComponent(chat.conversation)}`;
  const turn = await (message instanceof File ? api(`${path}/files?${new URLSearchParams({ name: message.name, ...named() })}`, message) : api(`${path}/messages`, { ...message, ...named() })).finally(() => (chat.sending = false));
  chat.log.querySelectorAll(".choices").forEach((/** @type {Element} */ old) => old.remove());
  show({ text: said }, "mine");
  showTurn(turn);
  const input = /** @type {HTMLInputElement?} */ (main.querySelector("form input"));
  if (input?.value === said) input.value = "";
  input?.focus({ preventScroll: true });
}

/** Shows a conversation in the chat, from what was last said in it. @type {(app: string, conversation: string, events: Json[]) => void} */
function openConversation(app, conversation, events) {
  Object.assign(chat, { app, conversation });
  chat.log.replaceChildren();
  showTurn({ events });
}

/** @type {(app: string) => void} */
function newConversation(app) {
  Object.assign(chat, { app, conversation: `console_${crypto.getRandomValues(new Uint32Array(3)).join("")}` });
  chat.log.replaceChildren();
  const flows = me.apps.find((/** @type {Json} */ known) => known.id === app)?.flows ?? [];
  show({ text: "What would you like to do?", choices: flows.map((/** @type {Json} */ flow) => ({ value: flow.id, label: flow.name })) });
}

/** @type {Record<string, (detail: string) => Promise<Child[]> | Child[]>} */
const pages = {
  chat() {
    if (!chat.conversation) newConversation(me.apps[0]?.id ?? "");
    const input = element("input", { ariaLabel: "Message", placeholder: "Type a message", autocomplete: "off" });
    const apps = select(me.apps.map((/** @type {Json} */ app) => [app.id, app.name]), { ariaLabel: "App", value: chat.app, onchange: () => newConversation(apps.value) });
    const onsubmit = guarded(() => input.value.trim() && send({ text: input.value }, input.value));
    poller = setInterval(async () => {
      const { entries, next } = await api(`outbox?after=${chat.after}`);
      chat.after = next;
      for (const entry of entries) if (entry.conversation === chat.conversation && entry.audience === "customer") show({ ...entry, field: "reply" });
    }, 2000);
    const top = element("div", { className: "row" }, apps, personField(), button("New conversation", () => newConversation(chat.app)));
    return [element("section", { className: "card narrow" }, top, chat.log, element("form", { className: "row", onsubmit }, input, submit("Send")))];
  },

  launch(detail) {
    /** @type {Json[]} */
    const flows = me.apps.flatMap((/** @type {Json} */ app) => app.flows.map((/** @type {Json} */ flow) => ({ ...flow, app, key: `${app.id}/${flow.id}` })));
    const flow = flows.find((known) => known.key === detail) ?? flows[0];
    if (!flow) return [card("There is no flow that you can launch.")];
    const fields = Object.entries(flow.inputs.properties).map(([name, schema]) => {
      const common = { name, required: flow.inputs.required.includes(name), value: text(schema.default) };
      const options = schema.type === "boolean" ? ["true", "false"] : schema.enum?.map(text);
      const type = { date: "date", "date-time": "datetime-local", email: "email", integer: "number", number: "number" }[schema.format ?? schema.type];
      const control = options ? select(["", ...options].map((option) => [option, option]), common) : element("input", { type: type ?? "text", step: "any", ...common });
      return element("label", {}, common.required ? schema.title : `${schema.title} (optional)`, schema.description && element("small", {}, schema.description), control);
    });
    const onsubmit = guarded(async (event) => {
      const inputs = Object.fromEntries([...new FormData(event.target)].filter(([, value]) => value));
      const turn = await api(`apps/${encodeURIComponent(flow.app.id)}/flows/${encodeURIComponent(flow.id)}/runs`, { inputs, ...named() });
      openConversation(flow.app.id, turn.conversation, turn.events);
      location.hash = chat.log.childElementCount ? "chat" : `runs/${turn.run_id}`;
    });
    const picker = select(flows.map((known) => [known.key, `${known.app.name}: ${known.name}`]), { value: flow.key, onchange: () => (location.hash = `launch/${picker.value}`) });
    return [element("form", { className: "card narrow", onsubmit }, element("label", {}, "Flow", picker), ...fields, element("div", { className: "row" }, personField(), submit("Launch")))];
  },

  async runs(id) {
    if (id) return runPage(await api(`runs/${id}`));
    const { runs } = await api(`runs?${new URLSearchParams(named())}`);
    const row = (/** @type {Json} */ run) => [link(run), badge(run.status), run.person, new Date(run.updated_at).toLocaleString()];
    return [card(runs.length ? "Runs" : "There are no runs yet.", runs.length > 0 && table(["Flow", "Status", "Customer", "Updated"], runs.map(row)))];
  },

  async inbox() {
    const lists = await Promise.all(["needs_attention", "waiting"].map((status) => api(`runs?${new URLSearchParams({ status, limit: "1000", ...named() })}`)));
    const items = lists.flatMap(({ runs }) => runs).flatMap((run) => run.waits.map((/** @type {Json} */ wait) => waitCard(run, wait))).filter(Boolean);
    return [element("h1", {}, "Inbox"), ...(items.length ? items : [card("Nothing is waiting for you.")])];
  },
};

/** The decision that a wait needs from a person, if any. @type {(run: Json, wait: Json) => Child} */
function waitCard(run, wait) {
  const act = (/** @type {string} */ verb, /** @type {Json} */ body) => api(`runs/${run.run_id}/${verb}`, { wait_id: wait.id, ...body }).then(render);
  const note = element("input", { ariaLabel: "Note", placeholder: "Note" });
  const decide = (/** @type {boolean} */ approved) => () => act("resume", { approved, note: note.value, ...named() });
  const settle = (/** @type {string} */ resolution) => () => act("resolve", { resolution });
  const controls = {
    approval: wait.approver && [note, button("Approve", decide(true), "primary"), button("Reject", decide(false))],
    attention: run.surface && [button("It happened", settle("done"), "primary"), button("Try again", settle("retry")), button("Fail the step", settle("fail"))],
    handoff: run.surface && [button("Mark as settled", settle("done"), "primary")],
  }[/** @type {"approval"} */ (wait.reason)];
  const about = element("p", { className: "soft" }, link(run), [" ", run.person, wait.tool, wait.reason].filter(Boolean).join(" · "));
  const payload = Object.entries(wait.payload ?? {}).map(([key, value]) => [key, text(value)]);
  return controls && card(wait.message ?? "A customer was handed over", about, payload.length > 0 && table(["Field", "Value"], payload), element("div", { className: "row" }, ...controls));
}

/** @type {(run: Json) => Promise<Child[]>} */
async function runPage(run) {
  const isLive = ["waiting", "running", "needs_attention"].includes(run.status);
  const cancel = isLive && button("Cancel the run", () => api(`runs/${run.run_id}/cancel`, named()).then(render));
  const question = run.waits.find((/** @type {Json} */ wait) => wait.question)?.question;
  const answer = question && (run.started_by ?? me.name) === me.name && button("Answer its question", () => {
    openConversation(run.app.split("/").pop(), run.conversation, [{ kind: "ask", payload: question }]);
    location.hash = "chat";
  }, "primary");
  const about = element("p", { className: "soft row" }, [run.app, run.person, run.run_id, run.error].filter(Boolean).join(" · "), answer, cancel);
  const head = [element("h1", {}, titleOf(run), " ", badge(run.status)), about, ...run.waits.map((/** @type {Json} */ wait) => waitCard(run, wait))];
  if (!run.steps) return head;
  const graph = new DOMParser().parseFromString(await api(`runs/${run.run_id}/graph`), "image/svg+xml").documentElement;
  const reached = new Set(run.steps.filter((/** @type {Json} */ step) => step.status !== "skipped").map((/** @type {Json} */ step) => step.step));
  graph.querySelectorAll("g").forEach((box) => box.classList.toggle("reached", reached.has(box.dataset.step)));
  const timeline = table(["Step", "Outcome", "Time"], run.steps.map((/** @type {Json} */ step) => [step.step, badge(step.status), step.ms < 1000 ? `${step.ms.toFixed(1)} ms` : `${Math.round(step.ms / 1000)} s`]));
  const calls = run.calls.map((/** @type {Json} */ call) => {
    const sent = call.parameters.map((/** @type {Json} */ one) => [one.name, text(one.value), one.source, badge(one.trusted ? "trusted" : "untrusted")]);
    const unsent = ["stripped", "omitted"].flatMap((why) => (call[why] ?? []).map((/** @type {string} */ name) => [name, "", "", badge(why)]));
    return card(`${call.step}: ${call.tool}`, table(["Parameter", "Value", "Source", "Trust"], [...sent, ...unsent]));
  });
  const children = run.children.length > 0 && card("Child runs", table(["Flow", "Status"], run.children.map((/** @type {Json} */ child) => [link(child), badge(child.status)])));
  /** @type {(title: string, values: Json?) => Child} */
  const listed = (title, values) => Object.keys(values ?? {}).length > 0 && card(title, table(["Name", "Value"], Object.entries(values ?? {}).map(([key, value]) => [key, text(value)])));
  const decisions = run.decisions.map((/** @type {Json} */ made) => listed(`${made.step}: decision`, made.decision));
  const details = [card("Timeline", timeline), listed("Inputs", run.inputs), ...decisions, listed("Output", run.output), children, ...calls];
  return [...head, element("div", { className: "columns" }, card("Flow", graph), element("div", {}, ...details))];
}

function signIn() {
  const token = element("input", { type: "password", required: true, autocomplete: "off" });
  const onsubmit = guarded(() => {
    sessionStorage.token = token.value.trim();
    return render();
  });
  const hint = element("small", {}, "Make one with: askflow token create --role admin");
  main.replaceChildren(element("form", { className: "card narrow", onsubmit }, element("h1", {}, "Sign in"), element("label", {}, "Token", hint, token), submit("Sign in")));
  token.focus();
}

async function render() {
  clearInterval(poller);
  if (!sessionStorage.token) return signIn();
  me = await api("apps").catch((error) => {
    signIn();
    throw error;
  });
  const [name, ...detail] = location.hash.slice(1).split("/");
  const page = Object.hasOwn(pages, name) ? name : "chat";
  nav.replaceChildren(...Object.keys(pages).map((key) => element("a", { href: `#${key}`, ariaCurrent: key === page ? "page" : null }, key[0].toUpperCase() + key.slice(1))));
  who.replaceChildren(`${me.name} (${me.role})`, button("Sign out", () => (sessionStorage.clear(), location.reload())));
  main.replaceChildren(.../** @type {Node[]} */ ((await pages[page](detail.join("/"))).filter(Boolean)));
  chat.log.scrollTop = chat.log.scrollHeight;
  scrollTo(0, 0);
  (main.querySelector("form.row input") ?? main).focus({ preventScroll: true });
}

addEventListener("hashchange", guarded(render));
guarded(render)();
