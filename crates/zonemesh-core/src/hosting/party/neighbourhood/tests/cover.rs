use super::*;

impl Room {
    fn uncovered(&self) -> Vec<usize> {
        let is_near = |node, test: &dyn Fn(usize) -> bool| {
            test(node) || self.in_range(node).into_iter().any(test)
        };
        let linked = (0..self.nodes.len()).filter(|&node| !self.in_range(node).is_empty());
        let coverable = linked.filter(|&node| is_near(node, &|it| self.weights[it] > 0));
        coverable.filter(|&node| !is_near(node, &|it| self.nodes[it].is_server())).collect()
    }

    #[track_caller]
    fn assert_keeps_its_servers(&mut self, seconds: u32) {
        let servers = self.servers();
        for _ in 0..2 * seconds {
            self.run(500);
            assert_eq!(self.servers(), servers, "{:?} {:?}", self.weights, self.links);
        }
    }

    /// Ten nodes, some of weight 0, with links drawn from the seed.
    fn drawn(seed: u64, rules: &[Rule]) -> Self {
        let mut room = Self::new(seed);
        for node in 0..10 {
            let weight = room.random.below(110).saturating_sub(10) as u8;
            room.add(rules[node % rules.len()], weight);
        }
        room.redraw_links();
        room
    }

    fn redraw_links(&mut self) {
        let density = self.random.range(0.1..0.5);
        self.links.clear();
        for (a, b) in everyone_linked(self.nodes.len()) {
            if self.random.chance(density) {
                self.link(a, b);
            }
        }
    }
}

#[test]
fn a_pair_elects_its_fitter_half_and_a_lone_node_nobody() {
    let mut room = Room::with(Rule::Cover, &[30, 60, 99], &[(0, 1)]);
    room.run(1000);
    assert_eq!(room.servers(), [1]);
    room.assert_keeps_its_servers(20);
    room.links.clear();
    room.run(10_000);
    assert_eq!(room.servers(), []);
}

#[test]
fn any_mesh_is_covered_soon_after_it_changes_and_then_comes_to_rest() {
    for seed in 0..40 {
        let mut room = Room::drawn(seed, &[Rule::Cover]);
        room.run(3000);
        assert_eq!(room.uncovered(), [], "seed {seed}");
        room.redraw_links();
        room.run(8000);
        for _ in 0..80 {
            room.run(500);
            assert_eq!(room.uncovered(), [], "seed {seed}");
        }
        assert!(room.servers().iter().all(|&server| room.weights[server] > 0), "seed {seed}");
        room.assert_keeps_its_servers(20);
    }
}

#[test]
fn members_under_different_rules_share_their_servers() {
    for seed in 0..20 {
        let mut room = Room::drawn(seed, &[Rule::Cover, Rule::PAPER, Rule::PAPER_IMPROVED]);
        room.run(50_000);
        assert!(room.uncovered().iter().all(|node| node % 3 != 0), "seed {seed}");
        room.assert_keeps_its_servers(20);
    }
}

#[test]
fn a_full_room_settles_on_two_servers_and_few_packets() {
    let mut room = Room::with(Rule::Cover, &[50; 128], &everyone_linked(128));
    room.run(10_000);
    assert_eq!(room.servers().len(), 2);
    room.sent.clear();
    room.assert_keeps_its_servers(10);
    assert!(room.sent.len() < 128 * 12, "{}", room.sent.len());
}

#[test]
fn a_hub_of_more_than_255_neighbours_serves_them_with_one_backup() {
    // The hub beats a fitter leaf only if its gain doesn't wrap around.
    let mut weights = vec![90; 258];
    weights[0] = 10;
    let spokes: Vec<_> = (1..weights.len()).map(|leaf| (0, leaf)).collect();
    let mut room = Room::with(Rule::Cover, &weights, &spokes);
    room.run(1000);
    assert_eq!(room.servers(), [0]);
    room.run(5000);
    assert_eq!((room.servers().len(), room.uncovered()), (2, vec![]));
    room.assert_keeps_its_servers(10);
}

#[test]
fn a_client_takes_the_place_of_two_servers_with_no_gap_in_cover() {
    let mut room = Room::with(Rule::Cover, &[90, 10, 90], &[(0, 1), (1, 2)]);
    [0, 2].into_iter().for_each(|end| room.nodes[end].set_pinned(true));
    room.run(1000);
    assert_eq!(room.servers(), [0, 2]);
    [0, 2].into_iter().for_each(|end| room.nodes[end].set_pinned(false));
    let mut was_announced = false;
    for _ in 0..250 {
        room.run(100);
        assert_eq!(room.uncovered(), []);
        let all_leave = room.nodes[1].neighbours().all(|neighbour| !neighbour.is_server);
        was_announced |= all_leave && room.servers().len() > 1;
    }
    assert_eq!((room.servers(), was_announced), (vec![1], true));
}

#[test]
fn a_pin_makes_a_server_and_weight_zero_unmakes_one() {
    for rule in [Rule::Cover, Rule::PAPER] {
        let mut room = Room::with(rule, &[10, 20, 90], &everyone_linked(3));
        room.run(3000);
        room.nodes[0].set_pinned(true);
        room.run(10);
        assert_eq!(room.servers(), [0, 2]);
        room.run(10_000);
        assert!(room.nodes[0].is_server());
        room.weights = vec![0, 20, 0];
        room.run(2000);
        assert_eq!(room.servers(), [1], "{rule}");
    }
}

#[test]
fn endless_news_costs_at_most_two_beacons_a_second() {
    let mut room = Room::with(Rule::Cover, &[50, 50], &[(0, 1)]);
    for step in 0..3000 {
        room.weights[0] = step as u8 % 2 * 50;
        room.nodes[0].set_pinned(true);
        room.run(200);
    }
    let beacons = room.sent.iter().filter(|(from, bytes)| *from == 0 && bytes.len() == 20);
    assert!((1100..=1200).contains(&beacons.count()));
}

#[test]
fn heavy_loss_is_measured_and_does_not_unseat_a_server() {
    let mut room = Room::with(Rule::Cover, &[10, 90], &[(0, 1)]);
    room.loss = 0.3;
    room.run(120_000);
    let loss = room.nodes[0].neighbours().next().unwrap().loss;
    assert!((0.2..0.4).contains(&loss), "{loss}");
    room.assert_keeps_its_servers(60);
}

#[test]
fn members_heard_over_connections_elect_under_either_rule() {
    for rule in [Rule::Cover, Rule::PAPER] {
        // Node 1 picks node 2, so under the paper's rule only a ticket makes it serve.
        let mut room = Room::with(rule, &[10, 50, 60, 10], &[(0, 1), (1, 2), (2, 3)]);
        room.connected = true;
        room.run(3000);
        assert_eq!((room.servers(), room.neighbours(1)), (vec![1, 2], vec![0, 2]), "{rule}");
        assert!(room.nodes[1].neighbours().all(|neighbour| neighbour.over_link));
        room.nodes[1].forget_links();
        assert_eq!(room.neighbours(1), []);

        room.connected = false;
        room.run(1500);
        assert_eq!(room.neighbours(1), [0, 2]);
        assert!(room.nodes[2].neighbours().all(|neighbour| !neighbour.over_link));
    }
}
