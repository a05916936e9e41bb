//! `sonic-codegen inspect --graph`, which draws an ensemble's steps in Mermaid.

use std::collections::BTreeMap;
use std::fmt::Write;

use sonic_schema::{Config, Datatype, DeclaredTensor, Diagnostic, Entry, Message, Side};
use sonic_text::{printable, quoted};

use crate::console;

/// A flowchart, with a frame for each ensemble. `step_config` gives the config of a step's model.
pub(crate) fn flowchart(
    ensembles: &[Config],
    step_config: impl Fn(&Config, &str) -> Option<Config>,
) -> String {
    let mut chart = "flowchart TD\n".to_owned();
    for (index, ensemble) in ensembles.iter().enumerate() {
        let mut frame = Frame::new(format!("e{index}"), ensemble);
        let steps = ensemble.root().message("ensemble_scheduling").all("step");
        for (position, step) in steps.map(Entry::message).enumerate() {
            let name = step.text("model_name");
            let model = step_config(ensemble, name);
            if model.is_none() {
                console::show(&Diagnostic::warning(format!(
                    "there is no config of the step {}, so its tensors may lack their types",
                    quoted(name)
                )));
            }
            frame.add_step(position, step, model.as_ref());
        }
        frame.write(ensemble.name(), &mut chart);
    }
    chart
}

/// One ensemble. Nodes are known by numbers, so names appear only in labels.
struct Frame<'a> {
    id: String,
    /// Each tensor's number, and its type and shape if a config tells them.
    tensors: BTreeMap<&'a str, (usize, Option<String>)>,
    /// The lines of the steps and their arrows.
    lines: Vec<String>,
}

impl<'a> Frame<'a> {
    fn new(id: String, ensemble: &'a Config) -> Self {
        let (tensors, lines) = Default::default();
        let mut frame = Self { id, tensors, lines };
        for own in ensemble.inputs().iter().chain(&ensemble.outputs()) {
            frame.tensor(own.name, Some(own));
        }
        frame
    }

    /// The node of a tensor, which keeps the first form that is declared for it.
    fn tensor(&mut self, name: &'a str, declared: Option<&DeclaredTensor<'_>>) -> String {
        let next = self.tensors.len();
        let (number, form) = self.tensors.entry(name).or_insert((next, None));
        if let (None, Some(own)) = (&form, declared) {
            let datatype = own.datatype.map_or("INVALID", Datatype::wire_name);
            *form = Some(format!("{datatype} {:?}", own.dims));
        }
        format!("{}t{number}", self.id)
    }

    fn add_step(&mut self, position: usize, step: &'a Message, model: Option<&Config>) {
        let node = format!("{}s{position}", self.id);
        let version = match step.integer("model_version") {
            version @ 1.. => format!("<br>version {version}"),
            _ => String::new(),
        };
        let name = label(step.text("model_name"));
        self.lines.push(format!("{node}[\"{name}{version}\"]"));
        for (side, map, declared) in [
            (Side::Input, "input_map", model.map(Config::inputs)),
            (Side::Output, "output_map", model.map(Config::outputs)),
        ] {
            for (key, pair) in step.map(map) {
                let name = pair.message().text("value");
                let tensor =
                    self.tensor(name, declared.iter().flatten().find(|own| own.name == key));
                let arrow = if key == name {
                    "-->".to_owned()
                } else {
                    format!("-->|\"{}\"|", label(key))
                };
                self.lines.push(match side {
                    Side::Input => format!("{tensor} {arrow} {node}"),
                    Side::Output => format!("{node} {arrow} {tensor}"),
                });
            }
        }
    }

    fn write(self, name: &str, chart: &mut String) {
        let id = &self.id;
        _ = writeln!(chart, "  subgraph {id}[\"{}\"]", label(name));
        let mut tensors = Vec::from_iter(self.tensors);
        tensors.sort_by_key(|(_, (number, _))| *number);
        for (name, (number, form)) in tensors {
            let (name, form) = (label(name), form.as_deref().unwrap_or("?"));
            _ = writeln!(chart, "    {id}t{number}([\"{name}<br>{form}\"])");
        }
        for line in self.lines {
            _ = writeln!(chart, "    {line}");
        }
        chart.push_str("  end\n");
    }
}

/// Free text as Mermaid's entity codes, but for what means nothing to it, to HTML or to Markdown.
fn label(text: &str) -> String {
    let chars: Vec<_> = printable(text).chars().collect();
    let is_word = |at: Option<usize>| {
        at.and_then(|at| chars.get(at))
            .is_some_and(char::is_ascii_alphanumeric)
    };
    let spell = |(at, &c): (usize, &char)| {
        let joins_words = "_./".contains(c) && is_word(at.checked_sub(1)) && is_word(Some(at + 1));
        if c.is_ascii_alphanumeric() || joins_words {
            c.to_string()
        } else {
            format!("#{};", u32::from(c))
        }
    };
    // An empty label does not parse.
    let blank = chars.is_empty().then(|| "#32;".to_owned());
    chars.iter().enumerate().map(spell).chain(blank).collect()
}
