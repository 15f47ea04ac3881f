import { useId, useLayoutEffect, useRef, type ReactNode } from "react";
import { Refusal } from "./Feedback";

interface DialogProps {
  title: string;
  onClose: () => void;
  /** Without it the dialog only informs. */
  action?: { label: string; run: () => void; status: { isPending: boolean; error: Error | null }; dangerous?: boolean };
  children: ReactNode;
}

/** Open for as long as it is rendered. */
export function Dialog({ title, onClose, action, children }: DialogProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const heading = useId();
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    // Closing it before it is removed gives the focus back to whatever opened it.
    return () => element?.close();
  }, []);
  return (
    <dialog ref={dialog} aria-labelledby={heading} onCancel={onClose}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          action?.run();
        }}
      >
        <h2 id={heading}>{title}</h2>
        {children}
        <Refusal error={action?.status.error} />
        <div className="row end">
          <button type="button" onClick={onClose}>
            Close
          </button>
          {action && (
            <button className={action.dangerous ? "danger" : "primary"} disabled={action.status.isPending}>
              {action.label}
            </button>
          )}
        </div>
      </form>
    </dialog>
  );
}
