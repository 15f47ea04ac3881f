import { Component, type ReactNode } from "react";
import { Notice } from "./Feedback";

interface Props {
  /** The view is tried again when this changes. */
  place: string;
  children: ReactNode;
}

/** Keeps a view that throws from taking the navigation with it. */
export class Boundary extends Component<Props, { error?: Error }> {
  state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  componentDidUpdate(before: Props): void {
    if (before.place !== this.props.place && this.state.error) this.setState({ error: undefined });
  }

  render(): ReactNode {
    if (!this.state.error) return this.props.children;
    return (
      <div className="padded">
        <Notice tone="bad" title="This view could not be shown">
          {this.state.error.message}
        </Notice>
      </div>
    );
  }
}
