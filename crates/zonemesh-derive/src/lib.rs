//! `#[derive(Replicated)]`. Use it through the `zonemesh` crate, which documents the attributes.

mod attributes;
mod expand;
mod shape;

use proc_macro::TokenStream;
use syn::{DeriveInput, parse_macro_input};

/// Makes a struct or an enum travel between nodes. The `Replicated` trait lists the attributes.
#[proc_macro_derive(Replicated, attributes(zone))]
pub fn derive_replicated(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    match shape::variants(&input) {
        Ok(variants) => expand::implementation(&input, &variants),
        Err(error) => error.to_compile_error(),
    }
    .into()
}
