//! What `diagnose` says of weights, superchains and a sampler's own statistics.

use super::*;
use crate::common::Scratch;

/// A folder whose `draws.csv` has these columns, for equally long chains.
fn table(chains: usize, columns: &[(&str, &[f64])]) -> Scratch {
    let (scratch, count) = (Scratch::new(), columns[0].1.len());
    let header: String = columns.iter().map(|(name, _)| format!(",{name}")).collect();
    let row = |i: usize| {
        let cells: String = columns.iter().map(|(_, values)| format!(",{}", values[i])).collect();
        format!("{},{}{cells}\n", 1 + i / (count / chains), 1 + i % (count / chains))
    };
    scratch.write(
        "draws.csv",
        format!(".chain,.iteration{header}\n{}", (0..count).map(row).collect::<String>()),
    );
    scratch
}

fn kinds(record: &Value) -> Vec<&str> {
    record["warnings"].as_array().unwrap().iter().map(|warning| warning["kind"].as_str().unwrap()).collect()
}

#[test]
fn superchains_are_found_in_either_order() {
    let noise = ar1(16, 20, 0.0, &mut Pcg64Mcg::seed_from_u64(50));
    for (order, group) in [("alternating", (|c| c % 4) as fn(usize) -> usize), ("side by side", |c| c / 4)] {
        let values: Vec<f64> = noise.iter().enumerate().map(|(i, z)| z + group(i / 20) as f64).collect();
        let record =
            table(16, &[("x", &values)]).run("diagnose draws.csv --superchains 4 --json").exits(0).json();
        assert!(kinds(&record).contains(&"high_nested_rhat"), "{order}");
        assert!(record["notes"].to_string().contains(&format!("superchains to be {order}")), "{order}");
    }
}

#[test]
fn a_column_gives_superchains_in_any_order() {
    let group = |draw: usize| [0.0, 1.0, 1.0, 0.0, 1.0, 0.0, 0.0, 1.0][draw / 20];
    let noise = ar1(8, 20, 0.0, &mut Pcg64Mcg::seed_from_u64(55));
    let values: Vec<f64> = noise.iter().enumerate().map(|(i, z)| z + 3.0 * group(i)).collect();
    let scratch = table(8, &[("x", &values), ("superchain", &Vec::from_iter((0..160).map(group)))]);
    assert!(kinds(&scratch.run("diagnose draws.csv --json").exits(0).json()).contains(&"high_nested_rhat"));
    scratch.run("diagnose draws.csv --superchains 4").refuses(&["2 superchains, not 4"]);
}

#[test]
fn warnings_stand_beside_a_verdict_and_do_not_overrule_it() {
    let rng = &mut Pcg64Mcg::seed_from_u64(51);
    let judge = |chains, values: &[f64], flags: &str| {
        let scratch = table(chains, &[("x[1]", values)]);
        scratch.write("model.toml", "model = { kind = 'gaussian', dim = 1 }");
        scratch.run(&format!("diagnose draws.csv --against model.toml --strict {flags}"))
    };
    let slow = judge(4, &ar1(4, 1000, 0.98, rng), "");
    assert!(slow.stdout.contains("INCONCLUSIVE") && slow.stderr.contains("bulk ESS is low"), "{slow:?}");
    assert_ne!(slow.code, Some(1));

    let short = ar1(4000, 16, 0.9, rng);
    assert!(!kinds(&judge(4000, &short, "--json").exits(0).json()).is_empty());
    assert!(!judge(4000, &short, "").stderr.contains("not mixed"));
}

#[test]
fn weights_are_described_and_drawn() {
    let values = ar1(2, 2000, 0.0, &mut Pcg64Mcg::seed_from_u64(52));
    let logs: Vec<f64> = values.iter().map(|x| 0.48 * x * x + x).collect();
    let scratch = table(2, &[("x", &values), ("y", &logs), (".log_weight", &logs)]);
    let said = scratch
        .run("diagnose draws.csv --ensemble 2 --hdi 0.9 --quantiles 0.1 --strict --out result")
        .exits(1);
    for part in ["weighted draws in ensembles of 2", "The weights have an ESS", "90% HDI", "MCSE (ESS)"] {
        assert!(said.stdout.contains(part), "{}", said.stdout);
    }
    assert!(said.stderr.contains("Pareto k of the weights"), "{}", said.stderr);
    let page = scratch.read("result/report.html");
    assert!(page.contains("histograms are weighted") && !page.contains("from batch means"));
    assert!(scratch.read("result/summary.csv").contains("hdi_low,hdi_high,quantile_0.1,ess_quantile_0.1"));
    scratch.run("diagnose draws.csv --hdi 90").refuses(&["between 0 and 1"]);
}

#[test]
fn stans_statistics_give_its_warnings() {
    let rng = &mut Pcg64Mcg::seed_from_u64(53);
    let (scratch, header) = (Scratch::new(), "lp__,accept_stat__,treedepth__,divergent__,energy__,x");
    for (name, phi, deep) in [("good.csv", 0.5, 0), ("bad.csv", 0.95, 7)] {
        let (x, energy) = (ar1(1, 1000, 0.0, rng), ar1(1, 1000, phi, rng));
        let row =
            |i: usize| format!("{},0.9,{},0,{},{}\n", -x[i], if i < deep { 6 } else { 5 }, energy[i], x[i]);
        let settings = "# stan_version_major = 2\n# method = sample (Default)\n#   max_depth = 6";
        scratch.write(name, format!("{settings}\n{header}\n{}", (0..1000).map(row).collect::<String>()));
    }
    assert_eq!(scratch.run("diagnose good.csv --strict").exits(0).stderr, "");
    let said = scratch.run("diagnose good.csv bad.csv --details --strict").exits(1);
    assert!(said.stderr.contains("7 of 2,000 draws reached the maximum tree depth of 6"), "{}", said.stderr);
    assert!(
        said.stderr.contains("E-BFMI is below 0.3 in 1 of") && said.stdout.contains("E-BFMI"),
        "{said:?}"
    );
}

#[test]
fn details_of_very_many_variables_leave_out_the_pairs() {
    let values = ar1(4097, 24, 0.0, &mut Pcg64Mcg::seed_from_u64(54));
    let names: Vec<_> = (0..4097).map(|i| format!("v{i}")).collect();
    let columns: Vec<_> = names.iter().map(String::as_str).zip(values.chunks(24)).collect();
    let record = table(1, &columns).run("diagnose draws.csv --details --json").exits(0).json();
    assert!(record["multivariate"].is_null() && record["variables"][4096]["geweke_z"].is_f64());
    assert!(record["notes"].to_string().contains("at most 4,096 variables"));
}
