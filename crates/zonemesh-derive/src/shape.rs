//! Brings structs and enums to one form, a list of variants, and checks what spans fields.

use crate::attributes::{Attributes, zone_attributes};
use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{Attribute, Data, DeriveInput, Error, Fields, Ident, Member, Result, Type};

pub struct Variant {
    /// `Self` or `Self::Name`.
    pub path: TokenStream,
    pub name: String,
    pub fields: Vec<Field>,
}

pub struct Field {
    pub member: Member,
    pub ty: Type,
    pub attributes: Attributes,
    /// The first public angle beside a position, which travels with it as the pose.
    pub heading: bool,
    /// What the field is called in a pattern over `self`, and in one over a second value.
    pub mine: Ident,
    pub theirs: Ident,
}

pub fn variants(input: &DeriveInput) -> Result<Vec<Variant>> {
    refuse_attributes(&input.attrs)?;
    match &input.data {
        Data::Struct(data) => Ok(vec![variant(input, None, &data.fields)?]),
        Data::Enum(data) if data.variants.is_empty() => {
            Err(Error::new_spanned(&input.ident, "add a variant, or use `()` for \"nothing\""))
        }
        Data::Enum(data) => (data.variants.iter())
            .map(|v| {
                refuse_attributes(&v.attrs)?;
                variant(input, Some(&v.ident), &v.fields)
            })
            .collect(),
        Data::Union(data) => {
            Err(Error::new_spanned(data.union_token, "a union can't be replicated: use an enum"))
        }
    }
}

fn refuse_attributes(attrs: &[Attribute]) -> Result<()> {
    zone_attributes(attrs).next().map_or(Ok(()), |attr| {
        Err(Error::new_spanned(attr, "`#[zone(...)]` goes on a field: move it to one"))
    })
}

fn variant(input: &DeriveInput, name: Option<&Ident>, declared: &Fields) -> Result<Variant> {
    let mut fields: Vec<Field> = Vec::new();
    for (index, (member, field)) in declared.members().zip(declared).enumerate() {
        let attributes = Attributes::parse(&field.attrs)?;
        if attributes.position && fields.iter().any(|f| f.attributes.position) {
            let advice = "an entity has one position: give this field only a `precision`";
            return Err(Error::new_spanned(field, advice));
        }
        if mentions(field.ty.to_token_stream(), &input.ident) {
            let advice = "a replicated type can't contain itself: make the parts entities and \
                          hold their `EntityId`s, or keep them in one flat `Vec`";
            return Err(Error::new_spanned(&field.ty, advice));
        }
        fields.push(Field {
            member,
            ty: field.ty.clone(),
            attributes,
            heading: false,
            mine: format_ident!("mine_{index}"),
            theirs: format_ident!("theirs_{index}"),
        });
    }
    if fields.iter().any(|f| f.attributes.position) {
        let public_angle =
            |f: &&mut Field| f.attributes.angle_bits.is_some() && !f.attributes.private;
        fields.iter_mut().filter(public_angle).take(1).for_each(|f| f.heading = true);
    }
    Ok(Variant {
        path: name.map_or(quote!(Self), |name| quote!(Self::#name)),
        name: name.map(ToString::to_string).unwrap_or_default(),
        fields,
    })
}

/// Whether a type names `own`, other than as the end of a path into another module.
fn mentions(tokens: TokenStream, own: &Ident) -> bool {
    let mut after_path = false;
    tokens.into_iter().any(|token| {
        let found = match &token {
            TokenTree::Ident(ident) => !after_path && (ident == own || ident == "Self"),
            TokenTree::Group(group) => mentions(group.stream(), own),
            _ => false,
        };
        after_path = matches!(token, TokenTree::Punct(p) if p.as_char() == ':');
        found
    })
}
