//! Every object is kept as kubectl would send it.

use std::sync::Arc;

use rstest::rstest;
use serde_json::{Value as Json, json};

use super::{Admission, read};
use crate::input::objects::Object;

fn objects(text: &str) -> Vec<Arc<Object>> {
    read(text, Admission::Enforce).unwrap().objects
}

fn widget(spec: &str) -> Arc<Object> {
    objects(&format!("{{apiVersion: example.com/v1, kind: Widget, spec: {spec}}}")).remove(0)
}

#[rstest]
#[case::booleans("[yes, Off, 'yes', yES]", json!([true, false, "yes", "yES"]))]
#[case::integers("[-7, 0x1f, 017, 1_000, '1']", json!([-7, 31, 15, 1000, "1"]))]
#[case::floats("[1.5, 2.0, 1e3, 089]", json!([1.5, 2, 1000, 89]))]
#[case::not_numbers("[1.2.3, 12:30, 2026-01-31, 5s]", json!(["1.2.3", "12:30", "2026-01-31", "5s"]))]
#[case::null("{a: ~, b: }", json!({"a": null, "b": null}))]
#[case::repeated_key("{a: 1, a: 2}", json!({"a": 2}))]
fn values_have_the_types_of_yaml_1_1(#[case] spec: &str, #[case] expected: Json) {
    assert_eq!(widget(spec).json()["spec"], expected);
}

#[test]
fn the_deepest_object_that_loads_has_its_json() {
    assert!(widget(&("[".repeat(120) + &"]".repeat(120))).json()["spec"].is_array());
}

#[rstest]
#[case::order_and_quotes("{b: 'x', a: 1}", true)]
#[case::another_type("{a: '1', b: x}", false)]
fn objects_are_equal_when_their_json_is(#[case] spec: &str, #[case] equal: bool) {
    assert_eq!(widget("{a: 1, b: x}") == widget(spec), equal);
}

#[test]
fn items_of_a_typed_list_take_its_kind_and_show_no_data() {
    let found =
        objects("{apiVersion: v1, kind: SecretList, items: [{metadata: {name: a}, data: {b: c}}]}");
    let expected = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": {"b": "c"}});
    assert_eq!(found[0].json(), &expected);
    assert_eq!(format!("{found:?}"), "[Secret shop/a (test.yaml:1)]");
}
