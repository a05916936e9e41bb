//! Identifiers for free text, which are ASCII and depend only on their own text and the language.

use heck::{ToSnakeCase, ToUpperCamelCase};

use crate::Target;

/// A language of bindings, with the names that it and the generated types leave no room for.
pub(super) struct Language {
    pub(super) name: &'static str,
    /// How a user leaves label files unread.
    pub(super) no_labels: &'static str,
    /// Words that no field or method may be, a space apart.
    reserved: &'static str,
    /// Methods that the outputs have anyway.
    pub(super) output_methods: &'static [&'static str],
    /// Methods that a set of scores has anyway.
    pub(super) score_methods: &'static [&'static str],
}

/// The keywords are those of every edition. A prelude trait would win over `into` and `try_into`.
const RUST: Language = Language {
    name: "Rust",
    no_labels: "`#[sonic(no_labels)]`",
    reserved: "abstract as async await become box break const continue crate do dyn else enum \
        extern false final fn for gen if impl in let loop macro match mod move mut override priv \
        pub ref return self static struct super trait true try type typeof unsafe unsized use \
        virtual where while yield",
    output_methods: &["len", "is_empty", "into", "try_into"],
    score_methods: &["as_slice", "iter", "get", "clone", "into", "try_into"],
};

/// The keywords up to C++26, and from `alloca` on the lower-case macros of compilers and of the C
/// library, which would replace a name wherever it stands.
const CPP: Language = Language {
    name: "C++",
    no_labels: "`--no-labels`",
    reserved: "alignas alignof and and_eq asm auto bitand bitor bool break case catch char \
        char16_t char32_t char8_t class co_await co_return co_yield compl concept const \
        const_cast consteval constexpr constinit continue contract_assert decltype default delete \
        do double dynamic_cast else enum explicit export extern false float for friend goto if \
        inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq \
        private protected public register reinterpret_cast requires return short signed sizeof \
        static static_assert static_cast struct switch template this thread_local throw true try \
        typedef typeid typename typeof union unsigned using virtual void volatile wchar_t while \
        xor xor_eq \
        alloca assert errno i386 linux major makedev math_errhandling minor offsetof \
        sched_priority setjmp stderr stdin stdout unix va_arg va_copy va_end va_start",
    output_methods: &["size", "empty", "clear"],
    score_methods: &["values", "get"],
};

impl Language {
    pub(super) fn of(target: Target) -> &'static Self {
        if target.is_rust() { &RUST } else { &CPP }
    }

    /// The name of a field or method. `noun` goes in front of one that would start with a digit,
    /// and `_` behind a reserved word or one of `taken`.
    pub(super) fn member(&self, text: &str, noun: &str, taken: &[&str]) -> String {
        let name = spell_in_ascii(text).to_snake_case();
        if name.is_empty() {
            noun.to_owned()
        } else if name.starts_with(|c: char| c.is_ascii_digit()) {
            format!("{noun}_{name}")
        } else if self.is_free(&name, taken) {
            name
        } else {
            name + "_"
        }
    }

    /// Whether a user's own choice of name can be used as it is, without a compiler's warning.
    pub(super) fn is_member(&self, name: &str, taken: &[&str]) -> bool {
        let is_fit = |c| matches!(c, 'a'..='z' | '0'..='9' | '_');
        name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(is_fit)
            && !name.contains("__")
            && self.is_free(name, taken)
    }

    fn is_free(&self, name: &str, taken: &[&str]) -> bool {
        !taken.contains(&name) && self.reserved.split(' ').all(|word| word != name)
    }
}

/// The name of the module or namespace that holds a model's bindings among those of a repository.
#[must_use]
pub fn module_name(model: &str, target: Target) -> String {
    // In C++ these would hide the namespaces that the bindings name.
    let taken: &[_] = if target.is_rust() {
        &[]
    } else {
        &["std", "sonic"]
    };
    Language::of(target).member(model, "model", taken)
}

/// A part of a type's name, which may start with a digit.
pub(super) fn camel_case(text: &str) -> String {
    spell_in_ascii(text).to_upper_camel_case()
}

/// The start of a type's name. One that is already fit, such as `DeepMET`, is kept.
pub(super) fn prefix(text: &str) -> String {
    let starts_well = |name: &str| name.starts_with(|c: char| c.is_ascii_uppercase());
    if starts_well(text) && text.bytes().all(|c| c.is_ascii_alphanumeric()) {
        return text.to_owned();
    }
    let name = camel_case(text);
    if starts_well(&name) {
        name
    } else {
        format!("Model{name}")
    }
}

/// Writes each letter that is not ASCII as a word such as `u394`. Punctuation only separates
/// words, unless there is nothing else.
fn spell_in_ascii(text: &str) -> String {
    let has_words = text.chars().any(char::is_alphanumeric);
    let spell = |c: char| match c {
        _ if c.is_ascii_alphanumeric() => c.to_string(),
        _ if c.is_alphanumeric() || !has_words => format!(" u{:x} ", u32::from(c)),
        _ => " ".to_owned(),
    };
    text.chars().map(spell).collect()
}
