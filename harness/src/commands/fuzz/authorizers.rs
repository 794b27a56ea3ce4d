//! Random replies of an authorizer.

use serde_json::{Map, Value, json};

use super::names::HEADER_VALUES;
use super::rng::Rng;
use super::routes::EDITED_HEADERS;

/// The names under `authorizers`.
pub(super) const REPLIES: [&str; 2] = ["edits", "turns-away"];

/// The case's `authorizers`. With `has_jwt` there are tokens to hand on.
pub(super) fn replies(has_jwt: bool, rng: &mut Rng) -> Value {
    let headers = |rng: &mut Rng| {
        let header =
            |rng: &mut Rng| (rng.pick(EDITED_HEADERS).into(), json!(rng.pick(HEADER_VALUES)));
        Map::from_iter(rng.several((1, 2), header))
    };
    let token =
        (if has_jwt { 70 } else { 0 }, "token", json!(rng.pick(&["t0", "t0", "valid", "expired"])));
    let edits = json!({"headers": headers(rng)});
    let turns_away =
        json!({"status": rng.pick(&[302, 401, 403, 204, 500]), "headers": headers(rng)});
    json!({REPLIES[0]: rng.with_some(edits, [token]), REPLIES[1]: turns_away})
}
