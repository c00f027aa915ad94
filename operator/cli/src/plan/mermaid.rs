//! A plan as a Mermaid flowchart: each resource points at those that it uses.

use std::fmt::{self, Display, Formatter};

use super::report::Report;
use crate::output::Safe;
use crate::report::{ObjectPlan, Vertex};

const STYLES: [(&str, &str); 5] = [
    ("create", "fill:#dafbe1,stroke:#1a7f37,color:#000"),
    ("update", "fill:#fff8c5,stroke:#9a6700,color:#000"),
    ("replace", "fill:#fbefff,stroke:#8250df,color:#000"),
    ("delete", "fill:#ffebe9,stroke:#cf222e,color:#000"),
    ("borrowed", "stroke-dasharray:4"),
];

pub struct Mermaid<'a>(pub &'a Report);

impl Display for Mermaid<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "flowchart LR")?;
        for (number, plan) in self.0.plans.iter().filter(|plan| plan.error.is_none()).enumerate() {
            subgraph(f, &format!("p{number}"), plan)?;
        }
        STYLES.iter().try_for_each(|(class, style)| writeln!(f, "  classDef {class} {style}"))
    }
}

fn subgraph(f: &mut Formatter<'_>, key: &str, plan: &ObjectPlan) -> fmt::Result {
    writeln!(f, "  subgraph {key}[\"{}\"]", escaped(&plan.target.to_string()))?;
    for (index, vertex) in plan.graph.iter().enumerate() {
        let class =
            vertex.change.map(|change| change.to_string()).or(vertex.is_borrowed.then(|| "borrowed".to_owned()));
        let class = class.map(|class| format!(":::{class}")).unwrap_or_default();
        writeln!(f, "    {key}r{index}[\"{}\"]{class}", label(plan, vertex))?;
    }
    for (from, vertex) in plan.graph.iter().enumerate() {
        for (to, _) in plan.graph.iter().enumerate().filter(|(_, used)| vertex.uses.contains(&used.id)) {
            writeln!(f, "    {key}r{from} --> {key}r{to}")?;
        }
    }
    writeln!(f, "  end")
}

fn label(plan: &ObjectPlan, vertex: &Vertex) -> String {
    let steps = plan.steps.iter().filter(|entry| entry.resource == vertex.id).map(|entry| {
        let warning = if entry.interruption.is_some() { ", interrupts traffic" } else { "" };
        format!("step {}: {}{warning}", entry.step, entry.action)
    });
    let lines = [vertex.noun.to_owned(), vertex.name.clone()].into_iter().chain(steps);
    lines.map(|line| escaped(&line)).collect::<Vec<_>>().join("<br>")
}

/// Anything that Mermaid, Markdown or HTML could take for syntax becomes an entity.
fn escaped(text: &str) -> String {
    let entity = |c: char| {
        if c.is_ascii_alphanumeric() || " -./,:".contains(c) { c.to_string() } else { format!("#{};", u32::from(c)) }
    };
    Safe(text).to_string().chars().map(entity).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_cannot_break_out() {
        assert_eq!(escaped("a-1\"]\n<b>`"), "a-1#34;#93;#92;n#60;b#62;#96;");
    }
}
