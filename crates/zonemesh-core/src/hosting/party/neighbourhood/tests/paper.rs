use super::super::super::{PaperOptions, Tag};
use super::*;

/// The players of the paper's Figure 1, rebuilt from its text and tables. F and H only route.
const NAMES: &str = "ABCDEGI";
const WEIGHTS: [u8; 7] = [5, 0, 7, 8, 3, 2, 1];
const LINKS: [&str; 10] = ["AB", "AG", "BC", "BE", "BI", "CD", "CE", "DE", "EG", "GI"];

fn node(name: &str) -> usize {
    NAMES.find(name).unwrap()
}

fn figure_1(rule: Rule) -> Room {
    Room::with(rule, &WEIGHTS, &LINKS.map(|link| (node(&link[..1]), node(&link[1..]))))
}

impl Room {
    /// The status table of node E, which lists E too.
    fn table_of_e(&self) -> Vec<(&str, u8, u16, Tag)> {
        let (e, name) = (&self.nodes[node("E")], |number: usize| &NAMES[number..=number]);
        let others = e.neighbours().map(|it| (number(it.contact), it.weight, it.degree, it.tag));
        let own = (node("E"), e.report.weight, e.report.degree(), e.tag());
        let mut rows: Vec<_> =
            others.chain([own]).map(|row| (name(row.0), row.1, row.2.unwrap(), row.3)).collect();
        rows.sort_by_key(|row| row.0);
        rows
    }

    fn server_names(&self) -> String {
        self.servers().into_iter().map(|number| &NAMES[number..=number]).collect()
    }
}

#[test]
fn discovery_gives_table_1() {
    let mut room = figure_1(Rule::PAPER);
    room.run(900);
    let table = [("B", 0, 4), ("C", 7, 3), ("D", 8, 2), ("E", 3, 4), ("G", 2, 3)];
    assert_eq!(room.table_of_e(), table.map(|row| (row.0, row.1, row.2, Tag::Empty)));
}

/// The paper's own rule has I pick G, although its Table 2 shows G as a neighbour.
#[test]
fn the_rule_as_written_elects_g_besides_the_papers_three_servers() {
    for rule in [Rule::PAPER, Rule::PAPER_IMPROVED] {
        let mut room = figure_1(rule);
        room.run(8000);
        assert_eq!(room.server_names(), "ACDG");
        let (e, d) = (contact(node("E")).node, contact(node("D")).node);
        assert_eq!(room.nodes[node("E")].first_choice(e), Some(d));
    }
}

#[test]
fn marking_gives_table_2_when_i_joins_late() {
    for (late_joining, servers) in [(false, "ACDG"), (true, "ACD")] {
        let (rule, i) =
            (Rule::Paper(PaperOptions { late_joining, ..PaperOptions::FIRST }), node("I"));
        let mut room = figure_1(rule);
        let links = room.links.clone();
        room.links.retain(|&(a, b)| a != i && b != i);
        room.run(15_000);
        (room.links, room.nodes[i]) =
            (links, Neighbourhood::new(room.now, &SECRET, Random::new(9), rule));
        room.run(3000);
        assert_eq!(room.server_names(), servers);
        if late_joining {
            let table = [
                ("B", 0, 4, Tag::Neighbour),
                ("C", 7, 3, Tag::Server),
                ("D", 8, 2, Tag::Server),
                ("E", 3, 4, Tag::Neighbour),
                ("G", 2, 3, Tag::Neighbour),
            ];
            assert_eq!(room.table_of_e(), table);
            assert!(room.nodes[i].has_server() && room.nodes[i].tag() == Tag::Empty);
        }
    }
}

#[test]
fn ties_go_to_the_higher_degree_and_then_the_lower_id() {
    let mut room = Room::with(Rule::PAPER, &[50; 4], &[(0, 1), (0, 2), (1, 2), (2, 3)]);
    room.run(3000);
    assert_eq!(room.servers(), [2]);

    let mut room = Room::with(Rule::PAPER, &[50; 3], &everyone_linked(3));
    room.run(3000);
    let lowest = (0..3).min_by_key(|&it| room.nodes[it].me.id);
    assert_eq!(room.servers(), [lowest.unwrap()]);
}

#[test]
fn weight_zero_and_degree_one_are_never_picked() {
    let elect = |weights: &[u8], links: &[_]| {
        let mut room = Room::with(Rule::PAPER, weights, links);
        room.run(5000);
        room.servers()
    };
    assert_eq!(elect(&[99, 1, 99], &[(0, 1), (1, 2)]), [1]);
    assert_eq!(elect(&[99, 0, 99], &[(0, 1), (1, 2)]), []);
    assert_eq!(elect(&[99, 99, 99], &[(0, 1)]), []);
}

#[test]
fn a_degree_above_255_wins_its_tie() {
    let mut links: Vec<_> = (1..=256).map(|leaf| (0, leaf)).collect();
    links.push((1, 2));
    let mut room = Room::with(Rule::PAPER, &[50; 257], &links);
    room.run(2000);
    assert_eq!(room.servers(), [0]);
    assert_eq!(room.nodes[3].neighbours().next().unwrap().degree, Some(256));
}

#[test]
fn a_new_election_starts_only_beyond_two_hops_and_nobody_retires() {
    let mut room = Room::with(Rule::PAPER, &[90, 10, 20, 30, 5], &everyone_linked(5));
    room.run(3000);
    let mut rearrange = |links: &[(usize, usize)]| {
        room.links.retain(|&(a, b)| links.contains(&(a.min(b), a.max(b))));
        room.run(5000);
        room.servers()
    };
    assert_eq!(rearrange(&[(0, 1), (1, 2), (1, 3), (1, 4), (2, 3), (3, 4)]), [0]);
    assert_eq!(rearrange(&[(0, 1), (1, 2), (2, 3), (3, 4)]), [0, 3]);
    assert_eq!(rearrange(&[]), [0, 3]);
}

#[test]
fn the_improved_version_sends_three_beacons_before_it_decides() {
    let mut room = Room::with(Rule::PAPER_IMPROVED, &[10, 20, 30], &everyone_linked(3));
    room.run(3600);
    assert_eq!(room.servers(), []);
    room.run(1000);
    assert_eq!(room.servers(), [2]);
}

#[test]
fn a_rule_is_read_back_from_its_name() {
    for rule in [Rule::Cover, Rule::PAPER, Rule::PAPER_IMPROVED] {
        assert_eq!(rule.to_string().parse(), Ok(rule));
    }
    assert!("best".parse::<Rule>().unwrap_err().to_string().contains("paper-improved"));
}
