//! The default prior does next to nothing, however unlike the states are.

use estep_model::*;

use crate::regressions::{drawn, model};

/// The kind and the fields of each family and regression, for two states that are 10⁶ apart.
fn unlike_states() -> Vec<(&'static str, String)> {
    let lines =
        |intercepts| format!(r#""intercepts": {intercepts}, "coefficients": [[[0.5]], [[-0.3]]]"#);
    let (means, logs) = (r#""means": [[2], [2e6]]"#, lines("[[0.7], [14.5]]"));
    let (spreads, tails) = ("[[[1]], [[1e10]]]", r#""degrees_of_freedom": [5, 5]"#);
    let rare = r#""probabilities": [[0.999999, 1e-6], [1e-6, 0.999999]]"#;
    let mut all = vec![
        ("gaussian", format!(r#"{means}, "covariances": {spreads}"#)),
        ("gaussian", format!(r#"{}, "covariances": {spreads}"#, lines("[[2], [2e6]]"))),
        ("student", format!(r#"{means}, "scales": {spreads}, {tails}"#)),
        ("student", format!(r#"{}, "scales": {spreads}, {tails}"#, lines("[[2], [2e6]]"))),
        ("gamma", format!(r#"{means}, "shapes": [[3], [3]], "zero_probabilities": [[0.1], [0]]"#)),
        ("beta", r#""means": [[1e-6], [0.6]], "precisions": [[3e6], [5]]"#.to_owned()),
        ("von-mises", r#""directions": [[0], [3]], "concentrations": [[20], [2e7]]"#.to_owned()),
        ("poisson", r#""rates": [[2], [2e6]]"#.to_owned()),
        ("poisson", r#""rates": [[2e-5], [20]]"#.to_owned()),
        ("poisson", logs.clone()),
        ("poisson", lines("[[-10.8], [3]]")),
        (
            "multinomial",
            r#""probabilities": [[0.3, 0.7], [1e-6, 0.999999]], "totals": [50, 5e7]"#.to_owned(),
        ),
        ("categorical", format!(r#""symbols": ["a", "b"], {rare}"#)),
        ("bernoulli", rare.to_owned()),
        ("bernoulli", r#""intercepts": [[-13.8, -13.8], [13.8, 13.8]], "coefficients": [[[1], [1]], [[0], [0]]]"#.to_owned()),
    ];
    for shapes in ["[[3], [3]]", "[[1e3], [1e7]]"] {
        all.push(("negative-binomial", format!(r#"{means}, "shapes": {shapes}"#)));
        all.push(("negative-binomial", format!(r#"{logs}, "shapes": {shapes}"#)));
    }
    all
}

#[test]
fn states_that_are_far_apart_lose_nothing_to_the_prior() {
    let (all, mut losses) = (unlike_states(), Vec::new());
    assert!(FAMILIES.iter().all(|family| all.iter().any(|(name, _)| *name == family.name)));
    for (family, fields) in &all {
        for (weights, rows) in [("[0.5, 0.5]", 600), ("[0.9995, 0.0005]", 40_000)] {
            let truth =
                model(&format!("{family}-mixture"), &format!(r#""weights": {weights}, {fields}"#));
            let rows = drawn(&truth, rows, 1);
            let data = rows.data().unwrap();
            let fit = truth.refine(data, &Em::default()).unwrap();
            let free = fit.model.clone().refine(data, &Em::default().prior(false)).unwrap();
            let loss = free.log_likelihood - fit.log_likelihood;
            losses.extend((loss > 0.1).then(|| format!("{family}, {weights}, {fields}: {loss}")));
        }
    }
    assert!(losses.is_empty(), "{}", losses.join("\n"));
}
