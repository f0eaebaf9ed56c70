//! The tutorial's code is the `gems` example, which is compiled and tested.

#[test]
fn the_tutorials_code_blocks_are_the_gems_example() {
    let tutorial = include_str!("../../../docs/tutorial.md");
    let blocks = tutorial.split("```").filter_map(|block| block.strip_prefix("rust"));
    let has_code = |line: &&str| !line.is_empty() && !line.starts_with("//!");
    let shown: Vec<_> = blocks.flat_map(str::lines).filter(has_code).collect();
    let built: Vec<_> = include_str!("../examples/gems.rs").lines().filter(has_code).collect();
    assert_eq!(shown, built);
}
