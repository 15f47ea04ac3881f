use self::exports::millrace::plugin::trainer::{Description, Guest, Problem};
use super::{Component, wit, with_session};
use crate::{Exported, Trainer, TrainerSession};

world!("trainer-plugin", "export_trainer");
pub use export_trainer as export;

impl<T: Trainer + Exported> Guest for Component<T> {
    fn describe() -> Description {
        Description {
            about: T::description().about.into(),
            accepts: super::types(T::ACCEPTS),
            problem: match T::PROBLEM {
                crate::Problem::Classification => Problem::Classification,
                crate::Problem::Regression => Problem::Regression,
            },
        }
    }

    fn open(
        options: String,
        features: Vec<wit::Field>,
        target: wit::Target,
    ) -> Result<(), wit::Failure> {
        let features = super::fields(features);
        let session = TrainerSession::<T>::open(&options, &features, &target.into());
        super::open(session)
    }

    fn learn(batch: wit::Batch) -> Result<(), wit::Failure> {
        with_session(|session: &mut TrainerSession<T>| session.learn(&super::batch(batch)?))
    }

    fn finish() -> Result<wit::Outcome, wit::Failure> {
        with_session(|session: &mut TrainerSession<T>| Ok(session.finish()?.into()))
    }

    fn load(model: Vec<u8>) -> Result<(), wit::Failure> {
        with_session(|session: &mut TrainerSession<T>| session.load(&model))
    }

    fn predict(batch: wit::Batch) -> Result<Vec<f64>, wit::Failure> {
        with_session(|session: &mut TrainerSession<T>| session.predict(&super::batch(batch)?))
    }
}
