//! A flow as a picture.

use std::fmt::Write;

use super::{Flow, Step};
use crate::model::step::Kind;

const BOX_WIDTH: usize = 260;
const BOX_HEIGHT: usize = 44;
const ROW: usize = 70;
const INDENT: usize = 36;
const LANE: usize = 16;
const MARGIN: usize = 16;

struct Arrow<'a> {
    from: usize,
    to: usize,
    label: &'a str,
}

fn arrows(flow: &Flow) -> Vec<Arrow<'_>> {
    let mut arrows = Vec::new();
    for step in &flow.steps {
        let into = step
            .blocks
            .iter()
            .filter_map(|(name, first)| Some((*first.as_ref()?, if name.is_empty() { "each" } else { name.as_str() })));
        let mut edges = flow.edges(step);
        let ordinary = edges.iter().find(|edge| edge.label.is_empty()).map(|edge| edge.to);
        edges.retain(|edge| edge.label != "skipped" || Some(edge.to) != ordinary);
        let onward = edges.into_iter().filter_map(|edge| {
            Some((edge.to?, if edge.label.is_empty() && !step.blocks.is_empty() { "then" } else { edge.label }))
        });
        arrows.extend(into.chain(onward).map(|(to, label)| Arrow { from: step.index, to, label }));
    }
    arrows
}

/// The step's type with its most telling detail, cut to fit a box.
fn caption(step: &Step) -> String {
    let detail = match &step.kind {
        Kind::Ask(ask) => &ask.field,
        Kind::Tool(tool) => &tool.tool,
        Kind::Condition(_) => step.when.as_ref().map_or("", |when| &when.source),
        Kind::Switch(switch) => &switch.value.source,
        Kind::Assign(assign) => &assign.field,
        Kind::ForEach(each) => &each.items.source,
        Kind::Call(call) => &call.flow,
        Kind::Wait(wait) => &wait.event,
        Kind::Emit(emit) => &emit.event,
        Kind::Agent(agent) => &agent.agent,
        _ => "",
    };
    let guard = step
        .when
        .as_ref()
        .filter(|_| !matches!(step.kind, Kind::Condition(_)))
        .map(|when| format!(" if {}", when.source));
    shortened(&(format!("{} {detail}", step.kind.name()).trim().to_owned() + &guard.unwrap_or_default()), 38)
}

fn shortened(text: &str, most: usize) -> String {
    let kept: String = text.chars().take(most).map(|c| if c.is_control() { ' ' } else { c }).collect();
    if text.chars().count() > most { kept + "…" } else { kept }
}

/// Text made safe for XML, and for Mermaid with `#` in place of `&#`.
pub fn escaped(text: &str, opening: &str) -> String {
    let escape = |c: char| match c {
        '<' | '>' | '&' | '"' | '\'' | '#' | '|' | '`' => format!("{opening}{};", u32::from(c)),
        _ if c.is_control() && c != '\n' => " ".to_owned(),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}

pub fn mermaid(flow: &Flow) -> String {
    let mut out = "flowchart TD\n".to_owned();
    for step in &flow.steps {
        let (open, close) = match step.kind {
            Kind::Condition(_) | Kind::Switch(_) => ("{{", "}}"),
            Kind::Ask(_) | Kind::Upload(_) | Kind::Approval(_) => ("[/", "/]"),
            Kind::Complete(_) | Kind::Fail(_) => ("([", "])"),
            _ => ("[", "]"),
        };
        let _ = writeln!(
            out,
            "    s{}{open}\"{}<br>{}\"{close}",
            step.index,
            escaped(&shortened(&step.id, 60), "#"),
            escaped(&caption(step), "#")
        );
    }
    for Arrow { from, to, label } in arrows(flow) {
        let label =
            if label.is_empty() { String::new() } else { format!("|\"{}\"|", escaped(&shortened(label, 60), "#")) };
        let _ = writeln!(out, "    s{from} -->{label} s{to}");
    }
    out
}

/// Steps go down the page in their written order, and jumps run in lanes on the right.
pub fn svg(flow: &Flow) -> String {
    let depth = |step: &Step| std::iter::successors(step.parent, |parent| flow.steps[*parent].parent).count();
    let left: Vec<usize> = flow.steps.iter().map(|step| MARGIN + depth(step) * INDENT).collect();
    let top = |index: usize| MARGIN + index * ROW;
    let first_lane = left.iter().max().unwrap_or(&0) + BOX_WIDTH + 84;
    let (mut body, mut lanes, mut exits) = (String::new(), Vec::<usize>::new(), vec![0; flow.steps.len()]);
    let mut arrows = arrows(flow);
    arrows.sort_by_key(|arrow| (arrow.from.min(arrow.to), std::cmp::Reverse(arrow.from.max(arrow.to))));
    for Arrow { from, to, label } in arrows {
        let (path, x, y) = if to == from + 1 {
            let x = left[to].max(left[from]) + BOX_WIDTH / 2;
            (format!("M{x} {}V{}", top(from) + BOX_HEIGHT, top(to) - 1), x + 8, top(from) + BOX_HEIGHT + 16)
        } else {
            let lane = lanes.iter().position(|busy_until| *busy_until < from.min(to)).unwrap_or(lanes.len());
            lanes.resize(lanes.len().max(lane + 1), 0);
            lanes[lane] = from.max(to);
            let (x, y) = (left[from] + BOX_WIDTH, top(from) + BOX_HEIGHT - 4 - 13 * (exits[from] % 3));
            exits[from] += 1;
            (
                format!("M{x} {y}H{}V{}H{}", first_lane + lane * LANE, top(to) + 7, left[to] + BOX_WIDTH + 1),
                x + 6,
                y - 3,
            )
        };
        let _ = write!(body, r##"<path d="{path}" fill="none" stroke="#7b8794" marker-end="url(#tip)"/>"##);
        let _ = write!(
            body,
            r##"<text x="{x}" y="{y}" font-size="11" fill="#52606d">{}</text>"##,
            escaped(&shortened(label, 12), "&#")
        );
    }
    for step in &flow.steps {
        let fill = match step.kind {
            Kind::Ask(_) | Kind::Upload(_) | Kind::Approval(_) | Kind::Challenge(_) => "#dbeafe",
            Kind::Tool(_) | Kind::Call(_) | Kind::Agent(_) => "#dcfce7",
            Kind::Condition(_) | Kind::Switch(_) | Kind::Parallel(_) | Kind::ForEach(_) => "#fef3c7",
            Kind::Fail(_) => "#fee2e2",
            _ => "#f1f5f9",
        };
        let (x, y) = (left[step.index], top(step.index));
        let _ = writeln!(
            body,
            r##"<g data-step="{}"><rect x="{x}" y="{y}" width="{BOX_WIDTH}" height="{BOX_HEIGHT}" rx="8" fill="{fill}" stroke="#9aa5b1"/><text x="{}" y="{}" font-size="13" font-weight="600" fill="#1f2933">{}</text><text x="{1}" y="{}" font-size="12" fill="#3e4c59">{}</text></g>"##,
            escaped(&step.id, "&#"),
            x + 12,
            y + 18,
            escaped(&shortened(&step.id, 30), "&#"),
            y + 35,
            escaped(&caption(step), "&#"),
        );
    }
    let width = if lanes.is_empty() { first_lane - 84 } else { first_lane + lanes.len() * LANE } + MARGIN;
    let height = top(flow.steps.len()) + BOX_HEIGHT + MARGIN - ROW.min(top(flow.steps.len()));
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="system-ui, sans-serif" role="img"><title>{}</title><defs><marker id="tip" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8" orient="auto"><path d="M0 0L8 4L0 8z" fill="#7b8794"/></marker></defs><rect width="100%" height="100%" rx="8" fill="#fff"/>{body}</svg>
"##,
        escaped(flow.name(), "&#"),
    )
}
