//! Writes the `Replicated` implementation. Each method is a `match` over the variants that
//! hands every field to the field's own implementation.

use crate::shape::{Field, Variant};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{DeriveInput, Ident, parse_quote, spanned::Spanned};

pub fn implementation(input: &DeriveInput, variants: &[Variant]) -> TokenStream {
    let name = &input.ident;
    let mut generics = input.generics.clone();
    generics.type_params_mut().for_each(|param| param.bounds.push(parse_quote!(__z::Replicated)));
    let (params, arguments, bounds) = generics.split_for_impl();
    let parts =
        [facts, values, whole, changes, pose, visit, input_rules].map(|part| part(variants));
    // A constant is evaluated only where it is used, and the error should come at the derive.
    let check = generics
        .params
        .is_empty()
        .then(|| quote_spanned!(name.span()=> const _: bool = <#name as __z::Replicated>::PLACED;));
    quote! {
        #[allow(unused_variables, unreachable_patterns, clippy::all)]
        const _: () = {
            use ::zonemesh::__derive as __z;
            #[automatically_derived]
            impl #params __z::Replicated for #name #arguments #bounds { #(#parts)* }
            #check
        };
    }
}

impl Variant {
    fn pattern(&self, binding: impl Fn(&Field) -> &Ident) -> TokenStream {
        self.build(|field| binding(field).to_token_stream())
    }

    fn build(&self, value: impl Fn(&Field) -> TokenStream) -> TokenStream {
        let path = &self.path;
        let members = self.fields.iter().map(|field| &field.member);
        let values = self.fields.iter().map(value);
        quote!(#path { #(#members: #values),* })
    }

    fn each(&self, statement: impl Fn(&Field) -> TokenStream) -> TokenStream {
        self.fields.iter().map(statement).collect()
    }

    /// The fields in which a position may be nested.
    fn nests(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|f| !f.attributes.private && !f.attributes.position)
    }
}

impl Field {
    /// The field's own implementation. An error about a missing one points at its type.
    fn codec(&self) -> TokenStream {
        let ty = &self.ty;
        quote_spanned!(ty.span()=> <#ty as __z::Replicated>)
    }

    fn format(&self) -> TokenStream {
        match (self.attributes.precision, self.attributes.angle_bits) {
            (Some(step), _) => quote!(__z::Format::Step(#step)),
            (_, Some(bits)) => quote!(__z::Format::Angle(#bits)),
            _ => quote!(__z::Format::Exact),
        }
    }

    /// The condition under which `lens` shows the field, and the lens for what is inside it.
    fn through_lens(&self) -> (TokenStream, TokenStream) {
        if self.attributes.private {
            (quote!(lens.private), quote!(lens.with_pose()))
        } else if self.attributes.position || self.heading {
            (quote!(lens.pose), quote!(lens))
        } else {
            (quote!(true), quote!(lens))
        }
    }
}

/// `match self`, with the fields bound to their `mine` names.
fn over_self(variants: &[Variant], arm: impl Fn(usize, &Variant) -> TokenStream) -> TokenStream {
    let patterns = variants.iter().map(|v| v.pattern(|f| &f.mine));
    let arms = variants.iter().enumerate().map(|(index, v)| arm(index, v));
    quote!(match self { #(#patterns => { #arms })* })
}

/// A `match` on `self` and `other` that takes `unlike` when their variants differ.
fn over_both(
    variants: &[Variant],
    arm: impl Fn(&Variant) -> TokenStream,
    unlike: &TokenStream,
) -> TokenStream {
    let mine = variants.iter().map(|v| v.pattern(|f| &f.mine));
    let theirs = variants.iter().map(|v| v.pattern(|f| &f.theirs));
    let arms = variants.iter().map(arm);
    quote!(match (self, other) { #((#mine, #theirs) => { #arms })* (this, _) => { #unlike } })
}

fn facts(variants: &[Variant]) -> TokenStream {
    let private = variants.iter().flat_map(|v| &v.fields).map(|field| {
        let (codec, own) = (field.codec(), field.attributes.private);
        quote!(#own | #codec::HAS_PRIVATE)
    });
    let placed = variants.iter().map(|variant| {
        let own = variant.fields.iter().any(|field| field.attributes.position);
        let nested = variant.nests().map(Field::codec);
        quote!(__z::one_position(&[#own #(, #nested::PLACED)*]))
    });
    let described = variants.iter().map(|variant| {
        let name = &variant.name;
        let fields = variant.each(|field| {
            let (format, ty) = (field.format(), &field.ty);
            let (member, marks) = (field.member.to_token_stream().to_string(), &field.attributes);
            let flags = [(marks.position, " position"), (marks.private, " private")];
            let flags = flags.into_iter().chain([(marks.press, " press")]);
            let flags: String = flags.filter_map(|(set, word)| set.then_some(word)).collect();
            let check = match (marks.precision, marks.angle_bits) {
                _ if marks.position => quote!(),
                (Some(_), _) => quote_spanned!(ty.span()=> __z::takes_precision::<#ty>();),
                (_, Some(_)) => quote_spanned!(ty.span()=> __z::takes_angle::<#ty>();),
                _ => quote!(),
            };
            let of = quote_spanned!(ty.span()=> __z::FieldLayout::of::<#ty>);
            quote!({ #check #of(#member, #flags, #format) },)
        });
        quote!((#name, __z::Vec::from([#fields])))
    });
    quote! {
        const HAS_PRIVATE: bool = false #(| #private)*;
        const PLACED: bool = false #(| #placed)*;
        fn layout(_: __z::Format) -> __z::Layout { __z::Layout::variants([#(#described),*]) }
    }
}

fn values(variants: &[Variant]) -> TokenStream {
    let blank = variants[0].build(|field| {
        let codec = field.codec();
        quote!(#codec::blank())
    });
    let round = over_self(variants, |_, variant| {
        variant.each(|field| {
            let (codec, format, mine) = (field.codec(), field.format(), &field.mine);
            quote!(#codec::round(#mine, #format);)
        })
    });
    let same_fields = |variant: &Variant| {
        let tests = variant.each(|field @ Field { mine, theirs, .. }| {
            let (codec, (shown, lens)) = (field.codec(), field.through_lens());
            quote!(&& (!#shown || #codec::same(#mine, #theirs, #lens)))
        });
        quote!(true #tests)
    };
    let same = over_both(variants, same_fields, &quote!(false));
    quote! {
        #[inline] fn blank() -> Self { #blank }
        #[inline] fn round(&mut self, _: __z::Format) { #round }
        #[inline] fn same(&self, other: &Self, lens: __z::Lens) -> bool { #same }
    }
}

fn whole(variants: &[Variant]) -> TokenStream {
    let tag_bits = usize::BITS - (variants.len() - 1).leading_zeros();
    let write = over_self(variants, |index, variant| {
        let tag = index as u64;
        let fields = variant.each(|field @ Field { mine, .. }| {
            let (codec, format) = (field.codec(), field.format());
            let (shown, lens) = field.through_lens();
            quote!(if #shown { #codec::write(#mine, #format, #lens, out); })
        });
        quote!(out.put(#tag, #tag_bits); #fields)
    });
    let tags = 0..variants.len() as u64;
    let read = variants.iter().map(|variant| {
        variant.build(|field| {
            let (codec, format) = (field.codec(), field.format());
            let (shown, lens) = field.through_lens();
            quote!(if #shown { #codec::read(#format, #lens, bits)? } else { #codec::blank() })
        })
    });
    quote! {
        #[inline]
        fn write(&self, _: __z::Format, lens: __z::Lens, out: &mut __z::BitWriter) { #write }
        #[inline]
        fn read(_: __z::Format, lens: __z::Lens, bits: &mut __z::BitReader) -> __z::Decoded<Self> {
            match bits.take(#tag_bits)? {
                #(#tags => __z::Ok(#read),)*
                _ => __z::Err(__z::Malformed),
            }
        }
    }
}

fn changes(variants: &[Variant]) -> TokenStream {
    let is_enum = variants.len() > 1;
    let write_fields = |variant: &Variant| {
        let fields = variant.each(|field @ Field { mine, theirs, .. }| {
            let (codec, format, (shown, lens)) =
                (field.codec(), field.format(), field.through_lens());
            quote! {
                if #shown && out.flag(!#codec::same(#mine, #theirs, #lens)) {
                    #codec::write_change(#mine, #theirs, #format, #lens, out);
                }
            }
        });
        quote!(if #is_enum { out.flag(false); } #fields)
    };
    let replace = quote!(out.flag(true); __z::Replicated::write(this, format, lens, out););
    let write = over_both(variants, write_fields, &replace);
    let read = over_self(variants, |_, variant| {
        variant.each(|field @ Field { mine, .. }| {
            let (codec, format, (shown, lens)) =
                (field.codec(), field.format(), field.through_lens());
            quote!(if #shown && bits.flag()? { #codec::read_change(#mine, #format, #lens, bits)?; })
        })
    });
    quote! {
        #[inline]
        fn write_change(
            &self, other: &Self, format: __z::Format, lens: __z::Lens, out: &mut __z::BitWriter,
        ) { #write }
        #[inline]
        fn read_change(
            &mut self, format: __z::Format, lens: __z::Lens, bits: &mut __z::BitReader,
        ) -> __z::Decoded<()> {
            if #is_enum && bits.flag()? {
                *self = <Self as __z::Replicated>::read(format, lens, bits)?;
            } else {
                #read
            }
            __z::Ok(())
        }
    }
}

fn pose(variants: &[Variant]) -> TokenStream {
    // A variant's own position as (the trait to call, the field, its format), and its heading.
    let own = |variant: &Variant| {
        let field @ Field { ty, .. } = variant.fields.iter().find(|f| f.attributes.position)?;
        let heading = variant.fields.iter().find(|f| f.heading);
        let heading = heading.map(|f| (f.mine.clone(), f.attributes.angle_bits));
        let place = quote_spanned!(ty.span()=> <#ty as __z::Place>);
        Some((place, field.mine.clone(), field.format(), heading))
    };
    let first_nested = |variant: &Variant, method: TokenStream| {
        let (codecs, fields) =
            (variant.nests().map(Field::codec), variant.nests().map(|f| &f.mine));
        quote!(__z::None #(.or_else(|| #codecs::#method(#fields)))*)
    };
    let position = over_self(variants, |_, variant| match own(variant) {
        Some((place, at, ..)) => quote!(__z::Some(#place::ground(#at))),
        None => first_nested(variant, quote!(position)),
    });
    let get = over_self(variants, |_, variant| match own(variant) {
        Some((place, at, format, heading)) => {
            let heading = heading.map(|(angle, bits)| quote!(.with_heading(#angle, #bits)));
            quote!(__z::Some(#place::pose(#at, #format) #heading))
        }
        None => first_nested(variant, quote!(pose)),
    });
    let every_nested = |variant: &Variant, method: TokenStream| {
        let (codecs, fields) =
            (variant.nests().map(Field::codec), variant.nests().map(|f| &f.mine));
        quote!(#(#codecs::#method(#fields, to);)*)
    };
    let set = over_self(variants, |_, variant| match own(variant) {
        Some((place, at, _, heading)) => {
            let heading = heading.map(|(angle, _)| quote!(to.put_heading(#angle);));
            quote!(*#at = #place::from_pose(to); #heading)
        }
        None => every_nested(variant, quote!(set_pose)),
    });
    let placement = over_self(variants, |_, variant| match own(variant) {
        Some((place, at, _, heading)) => {
            let heading = heading.map(|(angle, _)| quote!(.with_heading(#angle)));
            quote!(__z::Some(#place::placement(#at) #heading))
        }
        None => first_nested(variant, quote!(placement)),
    });
    let set_placement = over_self(variants, |_, variant| match own(variant) {
        Some((place, at, _, heading)) => {
            let heading = heading.map(|(angle, _)| quote!(to.put_heading(#angle);));
            quote!(*#at = #place::from_placement(to); #heading)
        }
        None => every_nested(variant, quote!(set_placement)),
    });
    quote! {
        #[inline] fn position(&self) -> __z::Option<__z::Vec2> { #position }
        #[inline] fn pose(&self) -> __z::Option<__z::Pose> { #get }
        #[inline] fn set_pose(&mut self, to: &__z::Pose) { #set }
        #[inline] fn placement(&self) -> __z::Option<__z::Placement> { #placement }
        #[inline] fn set_placement(&mut self, to: &__z::Placement) { #set_placement }
    }
}

fn visit(variants: &[Variant]) -> TokenStream {
    let fields = over_self(variants, |_, variant| {
        let name = &variant.name;
        let fields = variant.each(|field @ Field { mine, .. }| {
            let (codec, format) = (field.codec(), field.format());
            let member = field.member.to_token_stream().to_string();
            let label = if name.is_empty() { member } else { format!("{name}.{member}") };
            quote!(visitor.within(&#label, |visitor| #codec::visit(#mine, #format, visitor));)
        });
        quote!(visitor.variant(#name); #fields)
    });
    quote!(fn visit(&mut self, _: __z::Format, visitor: &mut __z::Visitor) { #fields })
}

fn input_rules(variants: &[Variant]) -> TokenStream {
    let merge_fields = |variant: &Variant| {
        variant.each(|field @ Field { mine, theirs, .. }| {
            let method = if field.attributes.press { quote!(merge_press) } else { quote!(merge) };
            let codec = field.codec();
            quote!(#codec::#method(#mine, #theirs);)
        })
    };
    let merge = over_both(variants, merge_fields, &quote!(__z::merge_variant(this, other);));
    let release = over_self(variants, |_, variant| {
        variant.each(|field @ Field { mine, .. }| match (field.attributes.press, field.codec()) {
            (true, codec) => quote!(*#mine = #codec::blank();),
            (false, codec) => quote!(#codec::release(#mine);),
        })
    });
    quote! {
        fn merge(&mut self, other: &Self) { #merge }
        fn release(&mut self) { #release }
    }
}
