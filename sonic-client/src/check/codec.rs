//! How one tensor gets from the producer's type to one server's, and back.

use std::fmt::Display;
use std::sync::Arc;

use crate::Datatype;
use crate::convert::{Conversion, Converter, Losses, Registry};
use crate::tensor::{ConverterChoice, Element, FixedFormat, TensorSpec};

#[derive(Clone)]
pub(crate) enum Codec {
    /// Both sides have the same bits.
    Plain,
    /// The producer has `f32`, and the server the converter's type.
    FromFloat(Arc<dyn Converter>),
    /// The producer has fixed point, and the server `f32`.
    ToFloat(Arc<dyn Converter>),
}

impl Codec {
    /// The codec for a server that has the tensor as `wire`, with the chosen `conversion`.
    pub(super) fn new(
        spec: &TensorSpec,
        wire: Datatype,
        conversion: Conversion,
        registry: &Registry,
    ) -> Result<Self, String> {
        let host = spec.datatype;
        match (conversion, spec.fixed_point) {
            (Conversion::Standard(_), _) if wire == host => Ok(Self::Plain),
            (Conversion::Standard(_), Some(format)) if wire == Datatype::Fp32 => {
                Ok(Self::ToFloat(format.converter(registry)?))
            }
            (Conversion::Standard(_), _) => Err(expected(host, wire)),
            (Conversion::Converted(theirs), Some(format)) => {
                let ours = format.converter(registry)?;
                if same_layout(&*ours, &*theirs) {
                    return Ok(Self::Plain);
                }
                let (ours, theirs) = (ours.name(), theirs.name());
                Err(format!(
                    "it is filled as `{ours}`, but the server has `{theirs}`"
                ))
            }
            (Conversion::Converted(converter), None)
                if host == Datatype::Fp32 && wire.size().is_some() =>
            {
                Ok(Self::FromFloat(converter))
            }
            (Conversion::Converted(converter), None) => Err(format!(
                "`{}` cannot convert between {host} and {wire}",
                converter.name()
            )),
        }
    }

    pub(crate) fn converter(&self) -> Option<&dyn Converter> {
        match self {
            Self::Plain => None,
            Self::FromFloat(converter) | Self::ToFloat(converter) => Some(&**converter),
        }
    }

    /// Whether bytes that were encoded by one are right for the other.
    pub(crate) fn same_as(&self, other: &Self) -> bool {
        self.converter().map(Converter::name) == other.converter().map(Converter::name)
    }

    /// Both slices are parts of our own aligned buffers.
    pub(crate) fn encode(&self, host: &[u8], wire: &mut [u8]) -> Losses {
        match self {
            Self::Plain => wire.copy_from_slice(host),
            Self::FromFloat(converter) => return converter.encode(f32::cast(host), wire),
            Self::ToFloat(converter) => converter.decode(host, f32::cast_mut(wire)),
        }
        Losses::default()
    }

    /// `wire` comes from a reply, at any alignment.
    pub(crate) fn decode(&self, wire: &[u8], host: &mut [u8]) -> Losses {
        const BLOCK: usize = 256;
        let mut losses = Losses::default();
        match self {
            Self::Plain => host.copy_from_slice(wire),
            Self::FromFloat(converter) => converter.decode(wire, f32::cast_mut(host)),
            Self::ToFloat(converter) => {
                let size = converter.wire_type().size().unwrap_or(1);
                let mut aligned = [0_f32; BLOCK];
                let blocks = wire.chunks(size_of_val(&aligned));
                for (wire, host) in blocks.zip(host.chunks_mut(BLOCK * size)) {
                    let values = &mut aligned[..host.len() / size];
                    bytemuck::cast_slice_mut(values).copy_from_slice(wire);
                    losses += converter.encode(values, host);
                }
            }
        }
        losses
    }
}

/// Goes by the first of the settings, the attribute, the server's suffix and the config's suffix.
/// With none of those, the conversion is the standard one.
///
/// What was chosen at compile time is passed over where it does not fit, so that one binary can
/// use both kinds of server. What is said at run time has to fit.
pub(super) fn choose_conversion(
    spec: &TensorSpec,
    wire: Datatype,
    announced: Option<&str>,
    setting: Option<&Conversion>,
    registry: &Registry,
) -> Result<Conversion, String> {
    let find = |name| registry.find(name).map_err(|error| error.to_string());
    let fits = |conversion: &Conversion| conversion.wire_type() == wire;
    let required = |conversion: Conversion, whose: &str| match conversion.wire_type() {
        sent if sent == wire => Ok(conversion),
        sent => Err(format!(
            "{whose} has the wire type {sent}, but the server has {wire}"
        )),
    };

    if let Some(conversion) = setting {
        return required(conversion.clone(), "the converter in the settings");
    }
    let attribute = spec.converter.map(|choice| match choice {
        ConverterChoice::Named(name) => find(name),
        ConverterChoice::Custom(make) => Ok(Conversion::Converted(make())),
    });
    if let Some(conversion) = attribute.transpose()?.filter(fits) {
        return Ok(conversion);
    }
    if let Some(name) = announced {
        return required(find(name)?, &format!("the server's converter `{name}`"));
    }
    match spec.config_converter.map(find) {
        Some(Ok(conversion)) if fits(&conversion) => Ok(conversion),
        Some(Err(unknown)) if wire != spec.datatype => Err(unknown),
        _ => Ok(Conversion::Standard(wire)),
    }
}

/// Fails if the server reads the bits of a `chosen` conversion as other values than it wrote. A
/// tensor that is passed on as it is has been converted by the producer.
pub(super) fn check_reading(
    chosen: &Conversion,
    announced: Option<&str>,
    registry: &Registry,
) -> Result<(), String> {
    if let Conversion::Converted(ours) = chosen
        && let Some(Ok(Conversion::Converted(theirs))) = announced.map(|name| registry.find(name))
        && !same_layout(&**ours, &*theirs)
    {
        let (ours, theirs) = (ours.name(), theirs.name());
        return Err(format!(
            "it goes through `{ours}`, but the server announces `{theirs}`, whose width or integer \
             bits differ, so each side would misread the other's values"
        ));
    }
    Ok(())
}

pub(super) fn expected(ours: impl Display, theirs: impl Display) -> String {
    format!("expected {ours}, but the server has {theirs}")
}

impl FixedFormat {
    pub(super) fn name(self) -> String {
        let kind = if self.signed { "ap_fixed" } else { "ap_ufixed" };
        format!("{kind}<{},{}>", self.width, self.integer_bits)
    }

    fn converter(self, registry: &Registry) -> Result<Arc<dyn Converter>, String> {
        let name = self.name();
        match registry.find(&name) {
            Ok(Conversion::Converted(converter)) => Ok(converter),
            _ => Err(format!("there is no converter `{name}`")),
        }
    }
}

/// Whether every bit has the same value in both, whatever their rounding and overflow rules.
fn same_layout(a: &dyn Converter, b: &dyn Converter) -> bool {
    let size = a.wire_type().size().unwrap_or(0);
    let value = |converter: &dyn Converter, bit: usize| {
        let mut value = [0.0];
        converter.decode(&(1_u64 << bit).to_le_bytes()[..size], &mut value);
        value[0].to_bits()
    };
    a.wire_type() == b.wire_type() && (0..8 * size).all(|bit| value(a, bit) == value(b, bit))
}
