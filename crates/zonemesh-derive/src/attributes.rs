//! Reads `#[zone(...)]` on one field, and refuses the combinations that mean nothing.

use syn::{Attribute, Error, Lit, LitInt, Result, meta::ParseNestedMeta};

const DEFAULT_ANGLE_BITS: u8 = 12;

#[derive(Default)]
pub struct Attributes {
    pub position: bool,
    pub private: bool,
    pub press: bool,
    pub precision: Option<f64>,
    pub angle_bits: Option<u8>,
}

pub fn zone_attributes(attrs: &[Attribute]) -> impl Iterator<Item = &Attribute> {
    attrs.iter().filter(|attr| attr.path().is_ident("zone"))
}

impl Attributes {
    pub fn parse(attrs: &[Attribute]) -> Result<Self> {
        let mut found = Self::default();
        let (mut angle, mut bits) = (false, None);
        for attr in zone_attributes(attrs) {
            attr.parse_nested_meta(|meta| {
                let name = meta.path.get_ident().map(ToString::to_string).unwrap_or_default();
                match name.as_str() {
                    "position" => found.position = true,
                    "private" => found.private = true,
                    "press" => found.press = true,
                    "angle" => angle = true,
                    "precision" => found.precision = Some(precision(&meta)?),
                    "bits" => bits = Some(angle_bits(&meta)?),
                    _ => {
                        return Err(meta.error(
                            "unknown attribute; use `position`, `precision = 0.01`, `angle`, \
                             `bits = 8`, `private` or `press`",
                        ));
                    }
                }
                Ok(())
            })?;
        }
        found.angle_bits = angle.then(|| bits.unwrap_or(DEFAULT_ANGLE_BITS));

        let problem = if bits.is_some() && !angle {
            "`bits` belongs to an angle: write `#[zone(angle, bits = 8)]`, or use `precision`"
        } else if angle && found.precision.is_some() {
            "an angle takes `bits`, not `precision`: write `#[zone(angle, bits = 8)]`"
        } else if angle && found.position {
            "a field is either the `position` or an `angle`: remove one"
        } else if found.position && found.private {
            "the position decides who sees the entity, so it can't be `private`: remove `private`"
        } else {
            return Ok(found);
        };
        Err(Error::new_spanned(zone_attributes(attrs).last(), problem))
    }
}

fn precision(meta: &ParseNestedMeta) -> Result<f64> {
    let step = match meta.value().and_then(|value| value.parse()) {
        Ok(Lit::Float(number)) => number.base10_parse()?,
        Ok(Lit::Int(number)) => number.base10_parse()?,
        _ => 0.0,
    };
    if (1e-9..=1e9).contains(&step) {
        Ok(step)
    } else {
        Err(meta.error("`precision` takes a number from 1e-9 to 1e9, such as `precision = 0.01`"))
    }
}

fn angle_bits(meta: &ParseNestedMeta) -> Result<u8> {
    match meta.value().and_then(|value| value.parse::<LitInt>()?.base10_parse()) {
        Ok(bits @ 1..=20) => Ok(bits),
        _ => Err(meta.error("`bits` takes a whole number from 1 to 20, such as `bits = 8`")),
    }
}
