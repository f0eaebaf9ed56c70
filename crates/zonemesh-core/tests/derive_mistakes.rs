//! Each mistake in a derive gets a compile error that says what to change.

#[test]
#[ignore = "compares with the messages of one version of rustc; .ci/run includes it"]
fn mistakes_in_the_derive_say_what_to_change() {
    trybuild::TestCases::new().compile_fail("tests/mistakes/*.rs");
}
