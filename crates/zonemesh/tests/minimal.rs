//! The smallest game stays small.

#[test]
fn the_minimal_game_has_under_sixty_lines() {
    assert!(include_str!("../examples/minimal.rs").lines().count() < 60);
}
