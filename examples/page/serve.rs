//! Builds the `page` example for the browser, and serves it.

use std::error::Error;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use clap::Parser;
use wasm_bindgen_cli_support::Bindgen;

/// Builds the page example and serves it. It needs `rustup target add wasm32-unknown-unknown`.
#[derive(Parser)]
struct Arguments {
    /// The IP address and port to listen on. Port 0 takes any free one.
    #[arg(default_value = "127.0.0.1:8080")]
    address: SocketAddr,
    /// Which example of the workspace to build.
    #[arg(long, default_value = "page")]
    example: String,
    /// The package that has it.
    #[arg(long, default_value = "frameloop-page")]
    package: String,
    /// The Cargo profile to build it with.
    #[arg(long, default_value = "release")]
    profile: String,
}

#[frameloop::main(tokio)]
async fn main() -> Result<(), Box<dyn Error>> {
    let Arguments { address, example, package, profile } = Arguments::parse();
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut cargo = Command::new("cargo");
    cargo.args("build --target wasm32-unknown-unknown --target-dir target/web".split(' '));
    if !cargo
        .args(["-p", &package, "--example", &example, "--profile", &profile])
        .current_dir(&workspace)
        .status()?
        .success()
    {
        return Err("the build failed; is the target wasm32-unknown-unknown installed?".into());
    }

    let folder = if profile == "dev" { "debug" } else { &profile };
    let built = workspace.join("target/web/wasm32-unknown-unknown").join(folder).join("examples");
    let mut bindgen = Bindgen::new();
    bindgen.input_path(built.join(example).with_extension("wasm")).out_name("page").web(true)?;
    let mut output = bindgen.omit_default_module_path(false).generate_output()?;
    let files = [
        ("/", "text/html", include_bytes!("index.html").to_vec()),
        ("/page.js", "text/javascript", output.js().into()),
        ("/page_bg.wasm", "application/wasm", output.wasm_mut().emit_wasm()),
    ];
    let app = files.into_iter().fold(Router::new(), |app, (path, kind, bytes)| {
        app.route(path, get(([(CONTENT_TYPE, kind)], bytes)))
    });
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("open http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}
