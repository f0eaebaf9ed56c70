//! Reads a [`Value`] by the layout that it was written with, and writes it by another.
//!
//! Fields and variants are matched by name. A new field starts blank and one that is gone is
//! dropped; but both in one record may be a renaming, which only the game can tell. Nothing else
//! that would lose data is done.

use super::{
    BitReader, BitWriter, Decoded, FieldLayout, Format, Layout, Lens, Malformed, Misfit,
    Replicated, Value,
};
use std::collections::BTreeMap;

fn tag_bits(variants: usize) -> u32 {
    usize::BITS - variants.saturating_sub(1).leading_zeros()
}

impl Value {
    pub(crate) fn read(layout: &Layout, bits: &mut BitReader) -> Decoded<Self> {
        Ok(match layout {
            Layout::Bool => Self::Bool(bits.flag()?),
            Layout::Char => Self::Text(bits.value::<char>()?.into()),
            Layout::Text => Self::Text(bits.value()?),
            Layout::Integer { signed, bits: width } => Self::Integer(match (signed, width) {
                (false, 8) => bits.value::<u8>()?.into(),
                (true, 8) => bits.value::<i8>()?.into(),
                (false, _) => bits.value::<u64>()?.into(),
                (true, _) => bits.value::<i64>()?.into(),
            }),
            &Layout::Float { bits: 32, format } => {
                Self::Float(f32::read(format, Lens::ALL, bits)?.into())
            }
            &Layout::Float { format, .. } => Self::Float(f64::read(format, Lens::ALL, bits)?),
            Layout::Maybe(inner) => Self::Maybe(
                bits.flag()?.then(|| Self::read(inner, bits).map(Box::new)).transpose()?,
            ),
            Layout::Array(count, item) => {
                Self::List((0..*count).map(|_| Self::read(item, bits)).collect::<Decoded<_>>()?)
            }
            Layout::Tuple(items) => {
                Self::List(items.iter().map(|item| Self::read(item, bits)).collect::<Decoded<_>>()?)
            }
            Layout::List(item) => Self::read_list(item, bits)?,
            Layout::Set(item) => bits.flag().and_then(|_| Self::read_list(item, bits))?,
            Layout::Map(key, value) => {
                let mut pairs = bits.take(2).map(|_| Vec::new())?;
                while bits.flag()? {
                    pairs.push((Self::read(key, bits)?, Self::read(value, bits)?));
                }
                Self::Map(pairs)
            }
            Layout::Variants(variants) => {
                let tag = bits.take(tag_bits(variants.len()))? as usize;
                let (variant, fields) = variants.get(tag).ok_or(Malformed)?;
                let fields =
                    fields.iter().map(|f| Ok((f.name.clone(), Self::read(&f.layout, bits)?)));
                Self::Record { variant: variant.clone(), fields: fields.collect::<Decoded<_>>()? }
            }
        })
    }

    fn read_list(item: &Layout, bits: &mut BitReader) -> Decoded<Self> {
        let items = (0..bits.count()?).map(|_| {
            let (before, value) = (bits.remaining(), Self::read(item, bits)?);
            if bits.remaining() == before { bits.flag().map(|_| value) } else { Ok(value) }
        });
        items.collect::<Decoded<_>>().map(Self::List)
    }

    fn kind(&self) -> &'static str {
        match self {
            Self::Bool(_) => "a bool",
            Self::Integer(_) => "an integer",
            Self::Float(_) => "a float",
            Self::Text(_) => "a text",
            Self::Maybe(_) => "an option",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
            Self::Record { .. } => "a struct or an enum",
        }
    }
}

pub(super) struct Conversion<'a> {
    out: &'a mut BitWriter,
    path: Vec<&'a str>,
}

type Written = Result<(), Misfit>;

impl<'a> Conversion<'a> {
    pub fn new(out: &'a mut BitWriter) -> Self {
        Self { out, path: Vec::new() }
    }

    fn refuse(&self, problem: String) -> Written {
        Err(Misfit { path: self.path.join("."), problem })
    }

    /// `None` is the layout's blank.
    pub fn write(&mut self, value: Option<&Value>, layout: &'a Layout) -> Written {
        match (value, layout) {
            (Some(Value::Maybe(inner)), Layout::Maybe(layout)) => {
                return self.write_maybe(inner.as_deref(), layout);
            }
            (_, Layout::Maybe(layout)) => return self.write_maybe(value, layout),
            (Some(Value::Maybe(inner)), _) => return self.write(inner.as_deref(), layout),
            (None, Layout::Bool) => self.out.value(&false),
            (Some(Value::Bool(value)), Layout::Bool) => self.out.value(value),
            (None, Layout::Char) => self.out.value(&char::blank()),
            (Some(Value::Text(text)), Layout::Char) if text.chars().count() == 1 => {
                text.chars().for_each(|letter| self.out.value(&letter));
            }
            (None, Layout::Text) => self.out.value(&String::new()),
            (Some(Value::Text(text)), Layout::Text) => self.out.value(text),
            (None, &Layout::Integer { signed, bits }) => {
                return self.write_integer(0, signed, bits);
            }
            (Some(&Value::Integer(value)), &Layout::Integer { signed, bits }) => {
                return self.write_integer(value, signed, bits);
            }
            (Some(&Value::Float(value)), &Layout::Integer { signed, bits })
                if value.fract() == 0.0 =>
            {
                return self.write_integer(value as i128, signed, bits);
            }
            (None, &Layout::Float { bits, format }) => self.write_float(0.0, bits, format),
            (Some(&Value::Float(value)), &Layout::Float { bits, format }) => {
                self.write_float(value, bits, format);
            }
            (Some(&Value::Integer(value)), &Layout::Float { bits, format }) => {
                self.write_float(value as f64, bits, format);
            }
            (None, Layout::Map(key, value)) => return self.write_map(&[], key, value),
            (Some(Value::Map(pairs)), Layout::Map(key, value)) => {
                return self.write_map(pairs, key, value);
            }
            (None, Layout::Variants(variants)) => {
                return self.write_record(&variants[0].0, &BTreeMap::new(), variants);
            }
            (Some(Value::Record { variant, fields }), Layout::Variants(variants)) => {
                return self.write_record(variant, fields, variants);
            }
            (None, _) => return self.write_items(&[], layout),
            (Some(Value::List(items)), _) => return self.write_items(items, layout),
            (Some(value), _) => {
                return self.refuse(format!("{} doesn't fit the new type", value.kind()));
            }
        }
        Ok(())
    }

    fn write_maybe(&mut self, value: Option<&Value>, layout: &'a Layout) -> Written {
        if self.out.flag(value.is_some()) { self.write(value, layout) } else { Ok(()) }
    }

    fn write_integer(&mut self, value: i128, signed: bool, bits: u32) -> Written {
        let least = if signed { -1 << (bits - 1) } else { 0 };
        if !(least..least + (1 << bits)).contains(&value) {
            let letter = if signed { 'i' } else { 'u' };
            return self.refuse(format!("{value} doesn't fit in {letter}{bits}"));
        }
        match (signed, bits) {
            (_, 8) => self.out.value(&(value as u8)),
            (false, _) => self.out.value(&(value as u64)),
            (true, _) => self.out.value(&(value as i64)),
        }
        Ok(())
    }

    fn write_float(&mut self, value: f64, bits: u32, format: Format) {
        match bits {
            32 => (value as f32).write(format, Lens::ALL, self.out),
            _ => value.write(format, Lens::ALL, self.out),
        }
    }

    fn write_map(
        &mut self,
        pairs: &[(Value, Value)],
        key: &'a Layout,
        value: &'a Layout,
    ) -> Written {
        self.out.put(0, 2);
        for pair in pairs {
            self.out.flag(true);
            self.write(Some(&pair.0), key).and_then(|()| self.write(Some(&pair.1), value))?;
        }
        self.out.flag(false);
        Ok(())
    }

    fn write_items(&mut self, items: &[Value], layout: &'a Layout) -> Written {
        let places: Vec<&Layout> = match layout {
            Layout::Array(count, item) => vec![item; *count],
            Layout::Tuple(items) => items.iter().collect(),
            Layout::List(item) | Layout::Set(item) => {
                self.out.put(0, matches!(layout, Layout::Set(_)).into());
                self.out.count(items.len());
                return items.iter().try_for_each(|value| {
                    let start = self.out.len();
                    self.write(Some(value), item)?;
                    self.out.put(0, (self.out.len() == start).into());
                    Ok(())
                });
            }
            _ => return self.refuse("a list doesn't fit the new type".into()),
        };
        if items.len() > places.len() {
            return self.refuse(format!("{} items don't fit in {}", items.len(), places.len()));
        }
        places.into_iter().enumerate().try_for_each(|(n, place)| self.write(items.get(n), place))
    }

    fn write_record(
        &mut self,
        variant: &str,
        fields: &BTreeMap<String, Value>,
        variants: &'a [(String, Vec<FieldLayout>)],
    ) -> Written {
        let Some(tag) = variants.iter().position(|(name, _)| name == variant) else {
            return self.refuse(match variant {
                "" => "a struct has become an enum".into(),
                _ => format!("the variant `{variant}` is gone"),
            });
        };
        let wanted = &variants[tag].1;
        let gone = fields.keys().find(|&name| wanted.iter().all(|field| field.name != *name));
        if let Some((gone, new)) = gone.zip(wanted.iter().find(|f| !fields.contains_key(&f.name))) {
            return self.refuse(format!(
                "`{gone}` is gone and `{}` is new, which may be a renaming",
                new.name
            ));
        }
        self.out.put(tag as u64, tag_bits(variants.len()));
        for field in wanted {
            self.path.push(&field.name);
            self.write(fields.get(&field.name), &field.layout)?;
            self.path.pop();
        }
        Ok(())
    }
}
