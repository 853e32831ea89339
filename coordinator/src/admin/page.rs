//! The status page's files. They hold nothing about the cluster, so they need no token.

use axum::Router;
use axum::http::header;
use axum::routing::get;

/// Only our own files run, no text can become markup, and no other site can frame the buttons.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! files {
    ($($kind:expr => $($name:literal)+;)+) => {
        [$($((concat!("/page/", $name), $kind, include_str!(concat!("page/", $name)))),+),+]
    };
}

pub fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let shell = ("/", a2z_protocol::failure::HTML, include_str!("page/index.html"));
    let files = files! {
        "image/svg+xml" => "icon.svg";
        "text/css; charset=utf-8" => "style.css";
        "text/javascript; charset=utf-8" => "api.js" "coordinators.js" "dialogs.js" "dom.js" "faults.js" "main.js"
            "nodes.js" "orders.js" "overview.js" "projects.js" "requests.js" "verdict.js" "words.js";
    };
    files.into_iter().chain([shell]).fold(Router::new(), |router, (path, kind, text)| {
        let headers = [
            (header::CONTENT_TYPE, kind),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            // After an upgrade, old and new modules must not meet.
            (header::CACHE_CONTROL, "no-cache"),
        ];
        router.route(path, get((headers, text)))
    })
}
