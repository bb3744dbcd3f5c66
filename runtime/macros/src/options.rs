//! From an attribute's options to a builder.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Ident, Token};

const PRIORITIES: [&str; 6] =
    ["Control", "Input", "UserBlocking", "UserVisible", "Background", "Idle"];

pub fn builder(options: TokenStream) -> syn::Result<TokenStream> {
    let (mut builder, mut seen) = (quote!(::frameloop::EventLoop::builder()), Vec::new());
    let parser = syn::meta::parser(|option| {
        let name = option.path.get_ident().map(Ident::to_string).unwrap_or_default();
        if seen.contains(&name) {
            return Err(option.error(format!("`{name}` is given twice")));
        }
        builder.extend(match name.as_str() {
            "virtual_time" if option.input.peek(Token![=]) => {
                return Err(option.error("`virtual_time` takes no value"));
            }
            "virtual_time" => quote!(.virtual_time()),
            "tokio" => drive_tokio(&option)?,
            _ => {
                return Err(
                    option.error("the options are `virtual_time`, `tokio` and `tokio = PRIORITY`")
                );
            }
        });
        seen.push(name);
        Ok(())
    });
    parser.parse2(options)?;
    Ok(builder)
}

fn drive_tokio(option: &ParseNestedMeta<'_>) -> syn::Result<TokenStream> {
    let mut priority = quote!(UserVisible);
    if option.input.peek(Token![=]) {
        let given = option.value()?.parse::<Ident>().ok();
        let known = given.filter(|given| PRIORITIES.iter().any(|priority| given == priority));
        let known = known.ok_or_else(|| {
            option.error(format!("a priority is one of {}", PRIORITIES.join(", ")))
        })?;
        priority = quote!(#known);
    }
    if !cfg!(feature = "tokio") {
        return Err(option.error("this needs frameloop's feature `tokio`"));
    }
    Ok(quote_spanned!(option.path.span()=> .drive_tokio(::frameloop::Priority::#priority)))
}
