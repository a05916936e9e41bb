//! Every key of a client, in a settings file or in `--set`.

use sonic_text::{closest, suggest};

use super::address::Address;
use super::secret::{Opaque, names_a_secret};
use super::{
    Compression, HeaderContent, Item, Mode, ModelSettings, Protocol, Server, SettingsFile,
    header_name, plain_header,
};
use crate::{FallbackPolicy, Result};

pub(super) struct Key {
    pub(super) name: &'static str,
    /// CMSSW's spelling, if it has the setting.
    pub(super) cmssw: Option<&'static str>,
    pub(super) set: Setter,
}

type Set<T> = fn(&mut T, &Item) -> Result<()>;

#[derive(Clone, Copy)]
pub(super) enum Setter {
    /// Only at the top level.
    Top(Set<SettingsFile>),
    /// Like `Top`, but set after its neighbours, whose values it starts from.
    Group(Set<SettingsFile>),
    /// At the top level for the client, or in `[model.NAME]` for that model.
    Either(fn((&mut SettingsFile, Option<&str>), &Item) -> Result<()>),
    /// In `[model.NAME]`, or at the top level for every model.
    Model(Set<ModelSettings>),
    /// In `[[servers]]`, or at the top level for every server.
    Server(Set<Server>),
    /// Only in `[[servers]]`.
    OneServer(Set<Server>),
}

/// The table in which a key stands.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    Top,
    Model,
    Server,
}

macro_rules! keys {
    ($($name:literal $(| $cmssw:literal)? => $setter:ident(|$target:pat_param, $item:ident| $set:expr),)*) => {
        &[$(Key {
            name: $name,
            cmssw: keys!(@cmssw $($cmssw)?),
            set: Setter::$setter(|$target, $item| {
                $set;
                Ok(())
            }),
        }),*]
    };
    (@cmssw $name:literal) => { Some($name) };
    (@cmssw) => { None };
}

const MANY: i128 = 1_000_000;

pub(super) const KEYS: &[Key] = keys! {
    "servers" | "servers" => Group(|s, item| s.set_servers(item)?),
    "preferred_server" | "preferredServer" => Top(|s, item| s.client.preferred_server = item.optional_text()?),
    "mode" | "mode" => Top(|s, item| s.client.mode = item.choice(MODES)?),
    "timeout" | "timeout" => Either(|(s, model), item| s.set_timeout(model, item)?),
    "timeout_unit" | "timeoutUnit" => Top(|s, item| s.set_timeout_unit(item.choice(UNITS)?)?),
    "connect_timeout" => Top(|s, item| s.client.connect_timeout = item.duration()?),
    "allowed_tries" | "allowedTries" => Top(|s, item| s.client.allowed_tries = Some(item.integer(0, u32::MAX.into())?)),
    "retry_window" => Top(|s, item| s.client.retry_window = item.duration()?),
    "max_backoff" => Top(|s, item| s.client.max_backoff = item.duration()?),
    "balancing" => Top(|s, item| s.client.balancing = item.bool()?),
    "ejection" => Top(|s, item| s.client.ejection = item.bool()?),
    "hedging" => Top(|s, item| s.client.hedging = item.bool()?),
    "resolve_interval" => Top(|s, item| s.client.resolve_interval = item.duration()?),
    "max_in_flight" => Either(|(s, model), item| s.set_max_in_flight(model, item.integer(1, MANY)?)),
    "max_request_bytes" => Top(|s, item| s.client.max_request_bytes = item.size()?),
    "max_reply_bytes" => Top(|s, item| s.client.max_reply_bytes = item.size()?),
    "reject_oversized" => Top(|s, item| s.client.reject_oversized = item.bool()?),
    "batch_size" => Top(|s, item| s.client.batch_size = item.integer(0, MANY)?),
    "batch_delay" => Top(|s, item| s.client.batch_delay = item.duration()?),
    "use_shared_memory" | "useSharedMemory" => Top(|s, item| s.client.use_shared_memory = item.bool()?),
    "compression" | "compression" => Top(|s, item| s.client.compression = item.choice(COMPRESSIONS)?),
    "strict_conversion" => Top(|s, item| s.client.strict_conversion = item.bool()?),
    "allow_wrapping" => Top(|s, item| s.client.allow_wrapping = item.bool()?),
    "allow_mixed_converters" => Top(|s, item| s.client.allow_mixed_converters = item.bool()?),
    "verbose" | "verbose" => Top(|s, item| s.client.verbose = item.bool()?),
    "fallback_policy" => Top(|s, item| s.client.fallback_policy = item.choice(POLICIES)?),

    "model" => Group(|s, item| s.set_models(item)?),
    "model_name" | "modelName" => Model(|model, item| model.name = item.optional_text()?),
    "model_version" | "modelVersion" => Model(|model, item| model.version = Some(item.version()?)),
    "outputs" | "outputs" => Model(|model, item| model.outputs = Some(item.list().iter().map(Item::text).collect::<Result<_>>()?)),
    "converters" => Model(|model, item| set_converters(model, item)?),

    "address" | "address" => OneServer(|server, item| server.address = item.server()?.address),
    "name" | "name" => OneServer(|server, item| server.name = item.optional_text()?),
    "port" | "port" => Server(|server, item| server.port = Some(item.integer(1, u16::MAX.into())?)),
    "protocol" => Server(|server, item| server.protocol = Some(item.choice(PROTOCOLS)?)),
    "authority" => Server(|server, item| set_authority(server, item)?),
    "use_ssl" | "useSsl" => Server(|server, item| server.use_ssl = Some(item.bool()?)),
    "root_certificates" | "rootCertificates" => Server(|server, item| server.root_certificates = item.path()?),
    "private_key" | "privateKey" => Server(|server, item| server.private_key = item.path()?),
    "certificate_chain" | "certificateChain" => Server(|server, item| server.certificate_chain = item.path()?),
    "bearer_token" => Server(|server, item| server.bearer_token = Some(item.secret()?)),
    "headers" => Server(|server, item| set_headers(server, item)?),
};

/// The top-level keys that are for the program around the client, which shares the file.
pub const PROGRAM_KEYS: &[&str] = &[
    "models",
    "allow_stand_in",
    "on_error",
    "rejects",
    "columns",
    "keep",
    "aligned",
    "threads",
    "resume_tolerance",
    "producer",
];

const MODES: &[(&str, Mode)] = &[
    ("async", Mode::Async),
    ("sync", Mode::Sync),
    ("PseudoAsync", Mode::Async),
];
const UNITS: &[(&str, f64)] = &[
    ("seconds", 1.0),
    ("milliseconds", 1e-3),
    ("microseconds", 1e-6),
];
const COMPRESSIONS: &[(&str, Compression)] = &[
    ("", Compression::None),
    ("none", Compression::None),
    ("gzip", Compression::Gzip),
    ("deflate", Compression::Deflate),
];
const PROTOCOLS: &[(&str, Protocol)] = &[("grpc", Protocol::Grpc), ("http", Protocol::Http)];
const POLICIES: &[(&str, FallbackPolicy)] = &[
    ("never", FallbackPolicy::Never),
    ("missing_models", FallbackPolicy::MissingModels),
    ("take_over", FallbackPolicy::TakeOver),
];

fn set_authority(server: &mut Server, item: &Item) -> Result<()> {
    server.authority = item.optional_text()?.map(Address);
    let checked = server.parsed_authority().map(drop);
    checked.map_err(|problem| item.place.error(problem))
}

fn set_converters(model: &mut ModelSettings, item: &Item) -> Result<()> {
    for tensor in item.table()? {
        model.converters.insert(tensor.key.clone(), tensor.text()?);
    }
    Ok(())
}

fn set_headers(server: &mut Server, item: &Item) -> Result<()> {
    for header in item.table()? {
        let name = header_name(&header.key).map_err(|problem| item.key_place.error(problem))?;
        // Settings files get shared and checked in, so a credential is never written out in one.
        let value = if header.table().is_ok() || names_a_secret(&name) {
            HeaderContent::Secret(header.secret()?)
        } else {
            let value = header.text()?;
            plain_header(&header.key, &value).map_err(|problem| header.place.error(problem))?;
            HeaderContent::Plain(Opaque(value))
        };
        server.remove_header(&header.key);
        server.headers.push((header.key.clone(), value));
    }
    Ok(())
}

impl Key {
    fn spellings(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.cmssw.filter(|&name| name != self.name))
    }

    fn fits(&self, scope: Scope) -> bool {
        match self.set {
            Setter::Top(_) | Setter::Group(_) => scope == Scope::Top,
            Setter::Either(_) | Setter::Model(_) => scope != Scope::Server,
            Setter::Server(_) => scope != Scope::Model,
            Setter::OneServer(_) => scope == Scope::Server,
        }
    }
}

/// Every key that a file may have, in our spelling.
pub fn key_names() -> impl Iterator<Item = &'static str> {
    (KEYS.iter().map(|key| key.name)).chain(PROGRAM_KEYS.iter().copied())
}

/// The key with this name, in our spelling or CMSSW's.
pub(super) fn named(name: &str) -> Option<&'static Key> {
    KEYS.iter()
        .find(|key| key.spellings().any(|spelling| spelling == name))
}

/// TOML puts every key that follows a table's header into that table.
pub(super) const MOVE_UP: &str = "it belongs at the top of the file, above the first [table]";

/// Pairs the items of a table with their keys.
pub(super) fn look_up<'a>(
    items: impl IntoIterator<Item = &'a Item>,
    scope: Scope,
) -> Result<Vec<(&'static Key, &'a Item)>> {
    let mut found = Vec::<(&Key, &Item)>::new();
    for item in items {
        let key = find(&item.key, scope).map_err(|problem| item.key_place.error(problem))?;
        if let Some((_, first)) = found.iter().find(|(other, _)| other.name == key.name) {
            return Err(item.key_place.error(format_args!(
                "`{}` is the same setting as `{}` at {}; keep one",
                item.key, first.key, first.key_place
            )));
        }
        found.push((key, item));
    }
    Ok(found)
}

fn find(name: &str, scope: Scope) -> Result<&'static Key, String> {
    let meant = match (name, scope) {
        ("address" | "server", Scope::Top) => "servers",
        _ => name,
    };
    if matches!(name, "modelConfigPath" | "model_config_path") {
        return Err(format!(
            "`{name}` is not a setting here, as the config is read at compile time: \
             give it to the derive's attribute, #[sonic(config = \"PATH\")]"
        ));
    }
    match named(meant) {
        Some(key) if key.fits(scope) => Ok(key),
        key if key.map_or(PROGRAM_KEYS.contains(&name), |key| key.fits(Scope::Top)) => {
            Err(format!("`{name}` cannot be set here: {MOVE_UP}"))
        }
        Some(_) if scope == Scope::Top => Err(format!(
            "`{name}` cannot be set here: it belongs under [[servers]]"
        )),
        _ => Err(format!("unknown setting `{name}`; {}", hint(name, scope))),
    }
}

fn hint(unknown: &str, scope: Scope) -> String {
    let known = KEYS.iter().filter(|key| key.fits(scope));
    let others = PROGRAM_KEYS.iter().copied().filter(|_| scope == Scope::Top);
    let spellings = known.clone().flat_map(Key::spellings).chain(others.clone());
    if let Some(meant) = closest(unknown, spellings) {
        // In the spelling that the user seems to write.
        let ours = named(meant).filter(|_| !unknown.contains(char::is_uppercase));
        return format!("did you mean `{}`?", ours.map_or(meant, |key| key.name));
    }
    let choices = suggest(unknown, known.map(|key| key.name).chain(others));
    match scope {
        Scope::Top => {
            format!("a producer's own parameters go under [producer]; otherwise {choices}")
        }
        _ => choices,
    }
}
