/// Makes a type the crate's plugin. The kind is `transform`, `trainer`, `metric` or `task`.
///
/// The plugin's name, version and summary are the package's `name`, `version` and `description`.
/// `export!(task: Greet, name: "greet")` gives it another name.
///
/// ```
/// # use millrace_sdk::{Inputs, NoOptions, Result, Task};
/// struct Greet;
///
/// impl Task for Greet {
///     type Options = NoOptions;
///     type Output = &'static str;
///
///     fn run(_: NoOptions, _: Inputs) -> Result<&'static str> {
///         Ok("hello")
///     }
/// }
///
/// millrace_sdk::export!(task: Greet);
/// ```
#[macro_export]
macro_rules! export {
    ($kind:ident: $plugin:ty) => {
        $crate::export!($kind: $plugin, name: env!("CARGO_PKG_NAME"));
    };
    ($kind:ident: $plugin:ty, name: $name:expr) => {
        impl $crate::Exported for $plugin {
            fn description() -> $crate::Description {
                let version = env!("CARGO_PKG_VERSION");
                $crate::Description::$kind::<Self>($name, version, env!("CARGO_PKG_DESCRIPTION"))
            }
        }

        // Nothing else uses the type in a native build, which would call it dead code.
        const _: fn() -> $crate::Description = <$plugin as $crate::Exported>::description;

        #[cfg(target_arch = "wasm32")]
        const _: () = {
            type Component = $crate::guest::Component<$plugin>;
            $crate::guest::$kind::export!(Component with_types_in $crate::guest::$kind);
        };
    };
}
