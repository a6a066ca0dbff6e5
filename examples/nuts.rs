//! Judges the NUTS of nuts-rs. Most of this is what nuts-rs asks of any density.

use std::collections::HashMap;

use gibbsbench::{ChainRng, Config, Experiment, Failure, Sampler, Start, Step, Unconstrained, chain_from_fn};
use nuts_rs::{CpuLogpFunc, CpuMath, CpuMathError, DiagNutsSettings, HasDims, LogpError, Settings};
use rand::{Rng, SeedableRng};

struct Density(Unconstrained);

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Fatal(#[from] gibbsbench::Error);

impl LogpError for Fatal {
    fn is_recoverable(&self) -> bool {
        false
    }
}

impl HasDims for Density {
    fn dim_sizes(&self) -> HashMap<String, u64> {
        [("unconstrained_parameter".into(), self.0.dim() as u64)].into()
    }
}

impl CpuLogpFunc for Density {
    type LogpError = Fatal;
    type FlowParameters = ();
    type ExpandedVector = Vec<f64>;

    fn dim(&self) -> usize {
        self.0.dim()
    }

    fn logp(&mut self, z: &[f64], gradient: &mut [f64]) -> Result<f64, Fatal> {
        let mut value = [0.0];
        self.0.value_and_gradient(z, &mut value, gradient)?;
        Ok(value[0])
    }

    fn expand_vector<R: Rng + ?Sized>(&mut self, _: &mut R, z: &[f64]) -> Result<Vec<f64>, CpuMathError> {
        Ok(z.to_vec())
    }
}

struct Nuts;

impl Sampler for Nuts {
    fn init<'a>(&'a self, start: Start<'a>) -> Result<impl gibbsbench::Chain + 'a, Failure> {
        use nuts_rs::Chain;
        let target = Unconstrained::new(start.target.clone());
        let settings = DiagNutsSettings { num_tune: start.burn_in as u64, ..Default::default() };
        let math = CpuMath::new(Density(target.clone()));
        let (mut nuts, mut z) =
            (settings.new_chain(0, math, &mut ChainRng::seed_from_u64(start.seed))?, vec![0.0; target.dim()]);
        target.unconstrain(&start.x, &mut z)?;
        nuts.set_position(&z)?;
        Ok(chain_from_fn(move |x, _| {
            let (z, progress) = nuts.draw()?;
            target.constrain(&z, x)?;
            Ok(Step { gradients: progress.num_gradients, diverged: progress.diverging, ..Step::default() })
        }))
    }
}

fn main() -> gibbsbench::Result<()> {
    for name in ["dirichlet", "lkj", "truncated-normal", "pumps", "funnel"] {
        let run = Experiment::new(&Config::built_in(name)?.set("run = { chains = 8, draws = 5000 }")?)?
            .run_sampler(Nuts)?;
        println!("{name}: {}\n", run.verdict());
        // No NUTS reaches the funnel's neck, and that is not the fault of its code.
        if name == "funnel" {
            assert_ne!(run.verdict().cause, Some(gibbsbench::Cause::WrongCode))
        } else {
            run.assert_pass()
        }
    }
    Ok(())
}
