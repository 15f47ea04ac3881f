use self::exports::millrace::plugin::transform::{Description, Guest, Layout};
use super::{Component, wit, with_session};
use crate::{Exported, Transform, TransformSession};

world!("transform-plugin", "export_transform");
pub use export_transform as export;

impl<T: Transform + Exported> Guest for Component<T> {
    fn describe() -> Description {
        Description {
            about: T::description().about.into(),
            accepts: super::types(T::ACCEPTS),
            layout: match T::LAYOUT {
                crate::Layout::NewColumns => Layout::NewColumns,
                crate::Layout::SameColumns => Layout::SameColumns,
                crate::Layout::FillsNulls => Layout::FillsNulls,
            },
            fits: T::FITS,
            uses_label: T::USES_LABEL,
        }
    }

    fn open(
        options: String,
        fields: Vec<wit::Field>,
        label: Option<wit::Field>,
    ) -> Result<(), wit::Failure> {
        let fields = super::fields(fields);
        let label = label.map(Into::into);
        let session = TransformSession::<T>::open(&options, &fields, label.as_ref());
        super::open(session)
    }

    fn fit(batch: wit::Batch) -> Result<Vec<u8>, wit::Failure> {
        with_session(|session: &mut TransformSession<T>| session.fit(&super::batch(batch)?))
    }

    fn merge(earlier: Vec<u8>, later: Vec<u8>) -> Result<Vec<u8>, wit::Failure> {
        with_session(|session: &mut TransformSession<T>| session.merge(&earlier, &later))
    }

    fn finish(summary: Vec<u8>) -> Result<wit::Outcome, wit::Failure> {
        with_session(|session: &mut TransformSession<T>| Ok(session.finish(&summary)?.into()))
    }

    fn load(fitted: Vec<u8>) -> Result<Vec<wit::Field>, wit::Failure> {
        let outputs = with_session(|session: &mut TransformSession<T>| session.load(&fitted))?;
        Ok(outputs.into_iter().map(Into::into).collect())
    }

    fn apply(batch: wit::Batch) -> Result<Vec<wit::Column>, wit::Failure> {
        let columns =
            with_session(|session: &mut TransformSession<T>| session.apply(super::batch(batch)?))?;
        Ok(columns.into_iter().map(Into::into).collect())
    }
}
