//! The flags that make a recipe of a model, or override the keys of one.

use clap::{Args, Command};

/// The flags that bear on a check.
const CHECKED: [&str; 12] = [
    "files-from",
    "friend",
    "column",
    "keep",
    "server",
    "config",
    "set",
    "tree",
    "where",
    "each",
    "input",
    "result",
];

/// The keys of a recipe, as flags.
#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None, next_help_heading = "The recipe")]
pub struct RecipeFlags {
    /// Call the model only for events that meet this condition, such as 'len(Jet) >= 2'
    #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true)]
    pub filter: Option<String>,

    /// Make an entry for each item of a list, such as 'mu in Muon if mu.pt > 10'
    #[arg(long, value_name = "EXPR")]
    pub each: Option<String>,

    /// Fill an input, or a feature, from an expression; repeatable [default: the column NAME]
    #[arg(long, value_name = "NAME=EXPR", value_parser = definition)]
    pub input: Vec<(String, String)>,

    /// The results to add or replace.
    #[arg(long, value_name = "NAME=EXPR", value_parser = definition)]
    #[arg(help = "Give a result, such as 'score=outputs.y[0]'; repeatable [default: each output]")]
    pub result: Vec<(String, String)>,

    /// Write the inputs that the model would get, and call nothing
    #[arg(long, conflicts_with_all = ["result", "compare", "compare_version", "ranges"])]
    pub entries: bool,
}

fn definition(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=EXPR")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

/// The help of `sonic check`. It takes a job's other flags too, so that a command can be tried as
/// it stands.
pub(super) fn for_checking(command: Command, name: &str) -> Command {
    let command = command.mut_args(|flag| match flag.get_long() {
        Some(long) if !CHECKED.contains(&long) => flag.hide(true),
        _ => flag,
    });
    command
        .mut_arg("model", |own| {
            own.value_name("RECIPE").help("A recipe's TOML file")
        })
        .mut_arg("column", |own| {
            own.value_name("NAME=COLUMN")
                .help("Give a column, or a whole collection, another name; repeatable")
        })
        .after_help(format!("Example:\n  {name} muon_id.toml events.parquet"))
}
