//! From an attribute's options to the calls on a builder.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Error, Expr, Ident, LitStr, Path, Token};

const PRIORITIES: [&str; 6] =
    ["Control", "Input", "UserBlocking", "UserVisible", "Background", "Idle"];

pub struct Options {
    /// The path of the library, which the user may have renamed.
    pub library: TokenStream,
    pub seeds: Option<Expr>,
    is_virtual: bool,
    tokio: Option<Ident>,
}

impl Options {
    pub fn parse(tokens: TokenStream) -> syn::Result<Options> {
        let mut options =
            Options { library: library_in_manifest(), seeds: None, is_virtual: false, tokio: None };
        let mut seen = Vec::new();
        let parser = syn::meta::parser(|option| {
            let name = option.path.get_ident().map(Ident::to_string).unwrap_or_default();
            if seen.contains(&name) {
                return Err(option.error(format!("`{name}` is given twice")));
            }
            match name.as_str() {
                "virtual_time" if option.input.peek(Token![=]) => {
                    return Err(option.error("`virtual_time` takes no value"));
                }
                "virtual_time" => options.is_virtual = true,
                "tokio" => options.tokio = Some(tokio_priority(&option)?),
                "seeds" => options.seeds = Some(option.value()?.parse()?),
                "crate" => {
                    let path: Path = option.value()?.parse::<LitStr>()?.parse()?;
                    options.library = path.into_token_stream();
                }
                _ => {
                    return Err(option.error(
                        "the options are `virtual_time`, `seeds = COUNT`, `tokio`, \
                         `tokio = PRIORITY` and `crate = \"PATH\"`",
                    ));
                }
            }
            seen.push(name);
            Ok(())
        });
        parser.parse2(tokens)?;
        match &options.seeds {
            Some(seeds) if !options.is_virtual => {
                Err(Error::new_spanned(seeds, "`seeds` needs the option `virtual_time`"))
            }
            _ => Ok(options),
        }
    }

    /// Applies the options to the expression `builder`.
    pub fn configure(&self, mut builder: TokenStream) -> TokenStream {
        let library = &self.library;
        if self.is_virtual {
            builder.extend(quote!(.virtual_time()));
        }
        if let Some(priority) = &self.tokio {
            let span = priority.span();
            builder.extend(quote_spanned!(span=> .drive_tokio(#library::Priority::#priority)));
        }
        builder
    }
}

fn library_in_manifest() -> TokenStream {
    let name = match crate_name("frameloop") {
        Ok(FoundCrate::Name(name)) => name,
        // The library's own doctests name it as its users do.
        Ok(FoundCrate::Itself) | Err(_) => "frameloop".to_owned(),
    };
    let name = Ident::new(&name, Span::call_site());
    quote!(::#name)
}

fn tokio_priority(option: &ParseNestedMeta<'_>) -> syn::Result<Ident> {
    let mut priority = Ident::new("UserVisible", option.path.span());
    if option.input.peek(Token![=]) {
        let given = option.value()?.parse::<Ident>().ok();
        let known = given.filter(|given| PRIORITIES.iter().any(|priority| given == priority));
        priority = known.ok_or_else(|| {
            option.error(format!("a priority is one of {}", PRIORITIES.join(", ")))
        })?;
    }
    if !cfg!(feature = "tokio") {
        return Err(option.error("this needs frameloop's feature `tokio`"));
    }
    Ok(priority)
}
