//! Recipes: how a file's columns fill a model's inputs, and what its outputs are called.
//!
//! ```
//! use sonic_schema::recipe::{Kind, Recipe};
//! use sonic_schema::{Config, Model, Options, ParseOptions, Source};
//!
//! let config = r#"
//!     name: "tagger" max_batch_size: 8
//!     input { name: "x" data_type: TYPE_FP32 dims: 2 }
//!     output { name: "y" data_type: TYPE_FP32 dims: 1 }
//! "#;
//! let config = Config::parse(Source::new("config.pbtxt", config), ParseOptions::default())?;
//! let model = Model::new(&config, &Options::default())?;
//!
//! let text = "each = 'jet in Jet'\ninputs.x = '[log(jet.pt)]'";
//! let recipe = Recipe::parse(&Source::new("tagger.toml", text))?;
//! let columns = [("Jet_pt".to_owned(), Kind::List(Box::new(Kind::Float), None))];
//! let errors = recipe.check(&model, Some(&columns)).unwrap_err();
//! assert_eq!(errors[0].message, "this list has 1 item, but its axis has 2");
//! # Ok::<(), sonic_schema::Diagnostics>(())
//! ```
//!
//! [`Recipe`] is the file as it was written. Checking it gives a [`Program`], in which every name is
//! resolved and every expression is a few plain operations. `sonic-recipe` evaluates those.

mod check;
mod file;
mod kind;
mod parse;
mod program;
mod syntax;
mod types;

pub use self::file::Recipe;
pub use self::kind::Kind;
pub use self::program::{
    Arithmetic, CollectionId, Comparison, Constant, Each, Function, Input, Inputs, NanRule, Node,
    NodeId, Operation, Output, Program, Stored, Variable,
};
use crate::{Diagnostic, Place, Source, Span};

/// The most bytes that a recipe may have.
const MAX_BYTES: usize = 256 << 10;

/// How many brackets may be open at once.
const MAX_BRACKETS: usize = 32;

/// How many operations may lie within one another, those of `[let]` included.
const MAX_DEPTH: usize = 200;

impl Place {
    fn new(source: &Source, span: Span) -> Self {
        Self {
            source: source.clone(),
            span,
            label: String::new(),
        }
    }

    /// An error that points here.
    #[must_use]
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).at(&self.source, self.span.clone())
    }

    /// The text that is here.
    #[must_use]
    pub fn text(&self) -> &str {
        (self.source.text().get(self.span.clone())).unwrap_or_default()
    }

    fn holds(&self, other: &Self) -> bool {
        self.source.path() == other.source.path() && self.span.contains(&other.span.start)
    }

    /// The place from the start of this one to the end of `last`.
    fn to(&self, last: &Self) -> Self {
        Self::new(
            &self.source,
            self.span.start..last.span.end.max(self.span.end),
        )
    }

    fn too_deep(&self) -> Diagnostic {
        let problem = format!("this is more than {MAX_DEPTH} operations deep, which is the limit");
        (self.error(problem)).help("a long sum can be written as `sum([a, b, c])`")
    }
}

impl Diagnostic {
    fn and_at(self, place: &Place, label: impl Into<String>) -> Self {
        self.labelled(&place.source, place.span.clone(), label)
    }
}
