import type { ReactNode } from "react";
import { Link, Redirect, Route, Switch, useLocation } from "wouter";
import { SessionContext, useSessionQuery } from "./api/session";
import { Boundary } from "./components/Boundary";
import { Empty, Loaded } from "./components/Feedback";
import { Page } from "./components/Page";
import { Disconnected, Shell } from "./components/Shell";
import { ModelPage } from "./models/ModelPage";
import { ModelsPage } from "./models/ModelsPage";
import { PipelinePage } from "./pipelines/PipelinePage";
import { PipelinesPage } from "./pipelines/PipelinesPage";
import { RunPage } from "./run/RunPage";
import { ComparePage } from "./runs/ComparePage";
import { RunsPage } from "./runs/RunsPage";
import { SubmitPage } from "./submit/SubmitPage";
import { ExecutorsPage } from "./system/ExecutorsPage";
import { PluginsPage } from "./system/PluginsPage";
import { SignIn } from "./system/SignIn";

export function App(): ReactNode {
  const session = useSessionQuery();
  return (
    <div className="app">
      <Disconnected />
      <Loaded query={session}>
        {(current) =>
          current.identity ? (
            <SessionContext value={current}>
              <Shell>
                <Views />
              </Shell>
            </SessionContext>
          ) : (
            <SignIn />
          )
        }
      </Loaded>
    </div>
  );
}

function Views(): ReactNode {
  const [location] = useLocation();
  return (
    <Boundary place={location}>
      <Switch>
        <Route path="/">
          <Redirect to="/runs" replace />
        </Route>
        <Route path="/runs">
          <RunsPage />
        </Route>
        <Route path="/runs/:id">{({ id }) => <RunPage key={id} id={id} />}</Route>
        <Route path="/compare">
          <ComparePage />
        </Route>
        <Route path="/submit">
          <SubmitPage />
        </Route>
        <Route path="/pipelines">
          <PipelinesPage />
        </Route>
        <Route path="/pipelines/:name">{({ name }) => <PipelinePage key={name} name={name} />}</Route>
        <Route path="/models">
          <ModelsPage />
        </Route>
        <Route path="/models/:name">{({ name }) => <ModelPage key={name} reference={name} />}</Route>
        <Route path="/plugins">
          <PluginsPage />
        </Route>
        <Route path="/executors">
          <ExecutorsPage />
        </Route>
        <Route>
          <Page title="Not found">
            <Empty title="There is no such page">
              <Link href="/runs">Go to the runs</Link>
            </Empty>
          </Page>
        </Route>
      </Switch>
    </Boundary>
  );
}
