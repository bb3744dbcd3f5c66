//! From an async function to one that builds a loop for it.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Error, Ident, ItemFn};

use crate::options::Options;

#[derive(Clone, Copy, PartialEq)]
pub enum Entry {
    Main,
    Test,
}

pub fn expand_or_explain(entry: Entry, options: TokenStream, function: TokenStream) -> TokenStream {
    expand(entry, options, function.clone()).unwrap_or_else(|error| {
        // Something of the same name, so that the compiler does not also miss `main`.
        let name =
            syn::parse2::<ItemFn>(function).ok().map(|function| function.sig.ident).into_iter();
        let error = error.into_compile_error();
        quote!(#error #(#[allow(dead_code)] fn #name() {})*)
    })
}

fn expand(entry: Entry, options: TokenStream, function: TokenStream) -> syn::Result<TokenStream> {
    let function: ItemFn = syn::parse2(function).map_err(|error| {
        Error::new(error.span(), format!("this attribute is for an `async fn`: {error}"))
    })?;
    check(entry, &function)?;
    let (options, ItemFn { attrs, vis, sig, block }) = (Options::parse(options)?, function);
    let (name, output) = (&sig.ident, &sig.output);
    let body = quote!(async fn #name() #output #block);
    // This name is hygienic, so that it cannot hide a test of the same name.
    let given = Ident::new("builder", Span::mixed_site());
    let (library, builder) = (&options.library, options.configure(quote!(#given)));
    let run = quote!(#builder.build().expect("frameloop: cannot build the test's loop").block_on(#name()));
    let (test, output, call) = match (entry, &options.seeds) {
        (Entry::Main, Some(seeds)) => {
            return Err(Error::new_spanned(seeds, "only a test can have `seeds`"));
        }
        (Entry::Main, None) => {
            let builder = options.configure(quote!(#library::EventLoop::builder()));
            (None, quote!(-> ::std::process::ExitCode), quote!(#builder.launch(#name())))
        }
        (Entry::Test, None) => {
            let call =
                quote!(#library::testing::run(#library::EventLoop::builder(), |#given| #run));
            (Some(quote!(#[::core::prelude::v1::test])), quote!(#output), call)
        }
        (Entry::Test, Some(seeds)) => {
            let call = quote! {
                #library::testing::explore(#seeds, |#given| {
                    let status = ::std::process::Termination::report(#run);
                    ::std::assert!(status == ::std::process::ExitCode::SUCCESS, "the test returned an error");
                })
            };
            (Some(quote!(#[::core::prelude::v1::test])), quote!(), call)
        }
    };
    Ok(quote! {
        #test
        #(#attrs)*
        #vis fn #name() #output {
            #body
            #call
        }
    })
}

fn check(entry: Entry, ItemFn { attrs, sig, .. }: &ItemFn) -> syn::Result<()> {
    if sig.asyncness.is_none() {
        return Err(Error::new_spanned(sig.fn_token, "this function must be `async`"));
    }
    if !sig.inputs.is_empty() {
        return Err(Error::new_spanned(&sig.inputs, "this function can take no arguments"));
    }
    if !sig.generics.params.is_empty() {
        return Err(Error::new_spanned(&sig.generics, "this function cannot be generic"));
    }
    match attrs.iter().find(|attribute| entry == Entry::Test && attribute.path().is_ident("test")) {
        Some(second) => {
            Err(Error::new_spanned(second, "`#[frameloop::test]` is a `#[test]` already"))
        }
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_misuse_is_named() {
        for (options, function, expected) in [
            ("", "fn f() {}", "must be `async`"),
            ("", "struct S;", "is for an `async fn`"),
            ("", "async fn f(x: u8) {}", "no arguments"),
            ("", "async fn f<T>() {}", "cannot be generic"),
            ("", "#[test] async fn f() {}", "a `#[test]` already"),
            ("start_paused = true", "async fn f() {}", "the options are"),
            ("virtual_time = true", "async fn f() {}", "takes no value"),
            ("virtual_time, virtual_time", "async fn f() {}", "given twice"),
            ("seeds = 5", "async fn f() {}", "needs the option `virtual_time`"),
            ("tokio = Urgent", "async fn f() {}", "one of Control, Input"),
        ] {
            let error = expand(Entry::Test, options.parse().unwrap(), function.parse().unwrap())
                .unwrap_err();
            assert!(error.to_string().contains(expected), "{options} {function}: {error}");
        }
    }
}
