use crate::tokens::Tokens;
#[test]
fn explore() {
    let e = |k: &str, d: u64| std::env::var(k).map_or(d, |v| v.parse().unwrap());
    let (from, n, players) = (e("FROM", 0), e("N", 200), e("P", 8) as usize);
    let mut total = zonemesh_sim::faults::Report::default();
    let mut bad = 0;
    for seed in from..from + n {
        let (r, o) = zonemesh_sim::faults::run::<Tokens>(seed, players, Default::default());
        total += r;
        if let Err(v) = o {
            bad += 1;
            if n == 1 {
                println!("{v:?}")
            } else if bad < 40 {
                println!("{seed}: {v}");
            }
        }
    }
    println!("{total:?} bad {bad}");
}
