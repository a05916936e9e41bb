//! What differs between the languages that a model is typed for.

use crate::Datatype;

/// What a model's bindings are generated for. It decides their names, and so which names clash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Target {
    /// Rust, on `sonic-runtime`.
    #[default]
    Rust,
    /// Rust, as a Python module.
    Python,
    /// C++, with any client.
    Cpp,
    /// C++, with the client of CMSSW.
    Cmssw,
}

/// The names that a language, and the types generated in it, leave no room for.
pub(super) struct Language {
    pub(super) name: &'static str,
    /// Words that no field or method may be, a space apart.
    pub(super) reserved: &'static str,
    /// Methods that the outputs have anyway.
    pub(super) output_methods: &'static [&'static str],
    /// Methods that a set of scores has anyway.
    pub(super) score_methods: &'static [&'static str],
}

/// The keywords are those of every edition. A prelude trait would win over `into` and `try_into`.
const RUST: Language = Language {
    name: "Rust",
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

impl Target {
    pub(super) fn language(self) -> &'static Language {
        match self {
            Self::Rust | Self::Python => &RUST,
            Self::Cpp | Self::Cmssw => &CPP,
        }
    }

    /// Why this target's client cannot carry the datatype, if it cannot.
    pub(super) fn refusal_of(self, datatype: Datatype) -> Option<&'static str> {
        match (self, datatype) {
            (Self::Cmssw, Datatype::Bf16) => Some("CMSSW's client has no type for it"),
            (Self::Cmssw, Datatype::Bytes) => Some("CMSSW's client carries no bytes of a string"),
            _ => None,
        }
    }

    /// Why this target's client cannot call sequence and decoupled models, if it cannot.
    pub(super) fn refusal_of_kinds(self) -> Option<&'static str> {
        match self {
            Self::Rust | Self::Cpp => None,
            Self::Python => Some("a Python module gives one result for one request"),
            Self::Cmssw => Some("CMSSW's client has neither sequences nor streams"),
        }
    }

    pub(super) fn is_rust(self) -> bool {
        matches!(self, Self::Rust | Self::Python)
    }

    /// How a user of this target gives a tensor another name.
    pub(super) fn how_to_rename(self, side: &str, tensor: &str) -> String {
        let flag = format!("`--rename '{tensor}=new_name'`");
        match self {
            Self::Rust | Self::Python => {
                format!("`#[sonic({side}(\"{tensor}\", rename = \"new_name\"))]` or {flag}")
            }
            Self::Cpp | Self::Cmssw => flag,
        }
    }

    /// How a user of this target leaves label files unread.
    pub(super) fn how_to_skip_labels(self) -> &'static str {
        match self {
            Self::Rust | Self::Python => "`#[sonic(no_labels)]`",
            Self::Cpp | Self::Cmssw => "`--no-labels`",
        }
    }
}
