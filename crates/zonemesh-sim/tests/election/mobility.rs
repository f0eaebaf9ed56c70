use std::time::Duration;
use zonemesh_core::Vec2;
use zonemesh_sim::mobility::{Movement, Scenario};

const START: &str = "$node_(3) set X_ 10\n$node_(3) set Y_ 0.0\n";

#[test]
fn nodes_of_a_scenario_keep_to_its_area_and_speed_and_the_seated_stay() {
    for scenario in Scenario::ALL {
        assert_eq!(scenario.to_string().parse(), Ok(scenario));
        let movement = scenario.movement(1, Scenario::DURATION);
        let at = |second| movement.positions(Duration::from_secs(second));
        for second in (0..900).step_by(7) {
            for (node, (from, to)) in at(second).into_iter().zip(at(second + 1)).enumerate() {
                assert_eq!(to, to.clamp(Vec2::ZERO, scenario.area_m.into()));
                assert!(from.distance(to) <= scenario.top_speed_m_s + 0.001);
                assert_eq!(from == to, node < scenario.seated, "{scenario} {node} {second}");
            }
        }
    }
}

#[test]
fn an_ns2_order_cuts_the_last_one_short_and_a_node_stops_on_arrival() {
    let orders = r#"
        # Orders needn't be in order.
        $ns_ at 6.0 "$node_(3) setdest 20 30 10"
        $ns_ at 1 "$node_(3) setdest 110.0 0 2e0" ;# east
        $ns_ at 2 "$god_ set-dist 0 1 2"
        $ns_ at 20 "$node_(3) set X_ -5"
        $node_(3) set Z_ 0.000
    "#;
    for ending in ["\n", "\r\n", "\r"] {
        let movement = Movement::from_ns2(&(START.to_owned() + orders).replace('\n', ending));
        let at = |second| movement.as_ref().unwrap().positions(Duration::from_secs(second))[0];
        let expected = [[10.0, 0.0], [14.0, 0.0], [20.0, 10.0], [20.0, 30.0], [-5.0, 30.0]];
        assert_eq!([1, 3, 7, 19, 99].map(at), expected.map(Vec2::from));
    }
}

#[test]
fn a_malformed_ns2_line_is_named() {
    for (line, cause) in [
        ("$node_(3) set X_ 11", "already starts at another X_"),
        ("$node_(3) set Z_ 2", "has a height"),
        ("$node_(4) set X_ 1", "add `$node_(4) set Y_"),
        ("$node_(3) set X_ 1,5", "the coordinate is \"1,5\""),
        ("$node_(3) set X_ nan", "the coordinate is \"nan\""),
        ("$ns_ at -1 \"$node_(3) setdest 1 1 1\"", "the time is \"-1\""),
        ("$ns_ at 1 \"$node_(3) setdest 1 1 -1\"", "the speed is \"-1\""),
        ("$ns_ at 1 \"$node_(3) setdest 1 1 1", "expected"),
        ("$ns_ at 1 \"$node_(3) setdest 1 1 1 1\"", "expected"),
        ("$node_(x) set X_ 1", "expected"),
    ] {
        let error = Movement::from_ns2(&format!("{START}{line}")).unwrap_err().to_string();
        assert!(error.starts_with("line 3: ") && error.contains(cause), "{error}");
    }
    assert!(Movement::from_ns2("# nothing").is_err());
    let crowd: String = (0..2000).map(|node| format!("$node_({node}) set X_ 1\n")).collect();
    assert_eq!(Movement::from_ns2(&crowd).unwrap_err().line, Movement::MAX_NODES + 1);
}
