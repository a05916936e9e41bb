//! How the SONIC crates read text files, and quote and suggest names in messages.
//!
//! The generator and the runtime share this crate so that they treat people's text alike. It is
//! not meant for other programs, and may change in any release.
//!
//! ```
//! assert_eq!(sonic_text::suggest("timeuot", ["timeout", "servers"]), "did you mean `timeout`?");
//! assert_eq!(sonic_text::shell_word("my model"), "'my model'");
//! ```

mod quote;
mod read;
mod suggest;

pub use quote::{count, printable, quoted, shell_word, shown};
pub use read::{SAVE_AS_UTF8, decode, line_and_column, read, read_file, unmarked};
pub use suggest::{closest, nearest, suggest};
