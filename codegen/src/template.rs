//! Renders the files of `templates/`.

use askama::Template;

/// The text of a template, which ends in one newline.
pub(crate) fn render(template: &impl Template) -> String {
    let text = template.render().expect("the templates only print strings");
    format!("{}\n", text.trim_end())
}
