//! Any variables, in any number of chains and draws, read the same in every layout of a table.

use std::collections::BTreeMap;

use gibbsbench::formats::Loaded;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::read;

/// Arrays over some of up to three shared axes.
struct Fit {
    chains: usize,
    draws: usize,
    /// The labels of each axis.
    axes: Vec<Vec<String>>,
    /// The name and axes of each array.
    arrays: Vec<(String, Vec<usize>)>,
    /// Each element's draws, chain after chain.
    values: BTreeMap<String, Vec<f64>>,
}

/// An array's name and the labels of one of its elements.
type Element<'a> = (&'a str, Vec<&'a str>);

fn name((stem, labels): &Element) -> String {
    if labels.is_empty() { (*stem).into() } else { format!("{stem}[{}]", labels.join(",")) }
}

impl Fit {
    fn new(rng: &mut Pcg64) -> Self {
        let axis = |_| {
            let (start, has_words) = (rng.random_range(0..3), rng.random_ratio(1, 3));
            let label =
                |i: usize| if has_words { format!("site {}", 9 - i) } else { (start + i).to_string() };
            (0..rng.random_range(2..4)).map(label).collect()
        };
        let mut axes: Vec<Vec<String>> = (0..3).map(axis).collect();
        axes.truncate(rng.random_range(0..4));
        let mut stems = ["mu", "b_x1", "sigma.y", "θ", "weight", "step_size", "X1", "energy", "n_steps"];
        stems.shuffle(rng);
        let count = rng.random_range(1..5);
        // The first array has every axis, so that none is there for nothing.
        let array =
            |i: usize| (stems[i].into(), (0..axes.len()).filter(|_| i == 0 || rng.random()).collect());
        let arrays = (0..count).map(array).collect();
        let (chains, draws) = (rng.random_range(2..12), rng.random_range(3..9));
        let mut fit = Self { chains, draws, axes, arrays, values: BTreeMap::new() };
        let series = |name| (name, (0..chains * draws).map(|_| rng.random_range(-9.0..9.0)).collect());
        fit.values = fit.elements().iter().map(name).map(series).collect();
        fit
    }

    /// Every combination of the labels of some axes.
    fn grid(&self, axes: &[usize]) -> Vec<Vec<&str>> {
        axes.iter().fold(vec![Vec::new()], |grid, &axis| {
            let longer = |start: &Vec<_>| {
                Vec::from_iter(self.axes[axis].iter().map(|label| [&start[..], &[&**label]].concat()))
            };
            grid.iter().flat_map(longer).collect()
        })
    }

    fn elements(&self) -> Vec<Element<'_>> {
        self.arrays
            .iter()
            .flat_map(|(stem, axes)| self.grid(axes).into_iter().map(|at| (&**stem, at)))
            .collect()
    }

    fn value(&self, element: &Element, chain: usize, draw: usize) -> String {
        self.values[&name(element)][chain * self.draws + draw].to_string()
    }

    /// A table with the rows that `rows` gives for each chain and draw.
    fn table(
        &self,
        header: Vec<String>,
        rows: impl Fn(usize, usize) -> Vec<Vec<String>>,
    ) -> Vec<Vec<String>> {
        let all = (0..self.chains * self.draws).flat_map(|i| rows(i / self.draws, i % self.draws));
        [header].into_iter().chain(all).collect()
    }

    /// A row for each draw: some leading cells, and then every element.
    fn wide(
        &self,
        keys: &str,
        cells: impl Fn(usize, usize) -> Vec<String>,
        column: impl Fn(&Element) -> String,
    ) -> Vec<Vec<String>> {
        let elements = self.elements();
        let header = keys.split(',').map(String::from).chain(elements.iter().map(column)).collect();
        self.table(header, |c, d| {
            vec![[cells(c, d), elements.iter().map(|it| self.value(it, c, d)).collect()].concat()]
        })
    }

    /// A row for each draw and each combination of labels, as xarray and `spread_draws` write.
    fn spread(&self, keys: [&str; 2]) -> Vec<Vec<String>> {
        let all = Vec::from_iter(0..self.axes.len());
        let stems = self.arrays.iter().map(|(stem, _)| stem.clone());
        let header =
            keys.map(String::from).into_iter().chain(all.iter().map(|i| format!("i{i}"))).chain(stems);
        self.table(header.collect(), |c, d| {
            let row = |at: Vec<&str>| {
                let values = self
                    .arrays
                    .iter()
                    .map(|(stem, axes)| self.value(&(stem, axes.iter().map(|&i| at[i]).collect()), c, d));
                texts([c, d]).into_iter().chain(texts(&at)).chain(values).collect()
            };
            self.grid(&all).into_iter().map(row).collect()
        })
    }

    /// A row for each value, as `gather_draws` writes.
    fn gathered(&self) -> Vec<Vec<String>> {
        let keys = texts([".chain", ".iteration", ".draw", ".variable", ".value"]);
        self.table((0..self.axes.len()).map(|i| format!("i{i}")).chain(keys).collect(), |c, d| {
            let mut rows = Vec::new();
            for (stem, axes) in &self.arrays {
                for at in self.grid(axes) {
                    let index =
                        |axis| axes.iter().position(|&own| own == axis).map_or("NA", |place| at[place]);
                    let (indices, keys) =
                        (texts((0..self.axes.len()).map(index)), texts([c, d, c * self.draws + d]));
                    rows.push([indices, keys, vec![stem.clone(), self.value(&(stem, at), c, d)]].concat());
                }
            }
            rows
        })
    }

    /// A column for each chain of each element.
    fn side_by_side(&self, prefix: &str, by_chain: bool) -> Vec<Vec<String>> {
        let elements = self.elements();
        let mut columns =
            Vec::from_iter(elements.iter().flat_map(|it| (0..self.chains).map(move |c| (c, it))));
        columns.sort_by_key(|(c, _)| by_chain.then_some(*c));
        let header = columns.iter().map(|(c, it)| format!("{prefix}{}.{}", c + 1, name(it))).collect();
        let row = |d| columns.iter().map(|(c, it)| self.value(it, *c, d)).collect();
        [header].into_iter().chain((0..self.draws).map(row)).collect()
    }

    #[track_caller]
    fn assert_read(&self, table: &[Vec<String>]) -> Loaded {
        let cell =
            |cell: &String| if cell.contains([',', ' ']) { format!("\"{cell}\"") } else { cell.clone() };
        let text =
            String::from_iter(table.iter().map(|row| Vec::from_iter(row.iter().map(cell)).join(",") + "\n"));
        let loaded = read(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        let draws = &loaded.draws;
        let found =
            draws.names().iter().enumerate().map(|(i, name)| (name.clone(), draws.variable(i).to_vec()));
        assert!(
            draws.chains() == self.chains && BTreeMap::from_iter(found) == self.values,
            "{:?}\n{text}",
            draws.names()
        );
        loaded
    }
}

fn texts<T: ToString>(items: impl IntoIterator<Item = T>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}

fn for_any_fit(check: impl Fn(&Fit, &mut Pcg64)) {
    for seed in 0..60 {
        let mut rng = Pcg64::seed_from_u64(seed);
        check(&Fit::new(&mut rng), &mut rng);
    }
}

#[test]
fn tidy_tables_give_each_array_its_own_indices_in_any_order_of_rows() {
    for_any_fit(|fit, rng| {
        for mut table in [fit.spread(["chain", "draw"]), fit.spread([".chain", ".iteration"]), fit.gathered()]
        {
            assert_eq!(fit.assert_read(&table).columns.indices.len(), fit.axes.len());
            table[1..].shuffle(rng);
            fit.assert_read(&table);
        }
    });
}

#[test]
fn chains_side_by_side_are_chains() {
    for_any_fit(|fit, rng| {
        for prefix in ["", "X", "chain", "chain.", "samples.chain"] {
            fit.assert_read(&fit.side_by_side(prefix, rng.random()));
        }
    });
}

#[test]
fn the_frames_of_arviz_are_unpacked() {
    for_any_fit(|fit, _| {
        fit.assert_read(&fit.wide("", |c, d| vec![format!("({c}, {d})")], name));
        let tuple = |(stem, labels): &Element| {
            format!(
                "('posterior', '{stem}'{})",
                String::from_iter(labels.iter().map(|label| format!(", '{label}'")))
            )
        };
        let mut table = fit.wide("chain,draw,a,b", |c, d| texts([c, d, usize::from(d == 1), 7]), tuple);
        table[0][2..4].clone_from_slice(&texts(["('sample_stats', 'diverging')", "('prior', 'mu')"]));
        assert_eq!(fit.assert_read(&table).divergences, Some(fit.chains));
    });
}

#[test]
fn warm_up_goes_and_replicates_are_chains() {
    for_any_fit(|fit, rng| {
        let mut table = fit.wide("chain,draw,warmup", |c, d| texts([c, d, 0]), name);
        for chain in 0..fit.chains as i32 {
            for draw in -rng.random_range(0..4)..0 {
                table.push(texts([chain, draw, 1].into_iter().chain(vec![99; fit.values.len()])));
            }
        }
        table[1..].shuffle(rng);
        fit.assert_read(&table);
        // RevBayes can take the replicates in turn, and numbers the rows afresh.
        let mut table = fit.wide("Iteration,Replicate_ID", |c, d| texts([d * fit.chains + c, c]), name);
        table[1..].sort_by_key(|row| row[0].parse::<usize>().unwrap());
        fit.assert_read(&table);
    });
}
