import { useMutation, useQuery, type UseQueryResult } from "@tanstack/react-query";
import { ArrowUpFromLine } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Link, Redirect } from "wouter";
import { api, queryClient, unwrap } from "../api/client";
import { useCanOperate } from "../api/session";
import type { ModelVersion } from "../api/types";
import { Dialog } from "../components/Dialog";
import { Exports } from "../components/Exports";
import { Loaded } from "../components/Feedback";
import { Page, Section } from "../components/Page";
import { LongTable, Table, type Column } from "../components/Table";
import { Digest, Facts, Pairs, When } from "../components/Values";
import { figure, keysOf, short } from "../lib/format";
import { modelLink, runLink, useParam } from "../lib/links";
import { basisColumns } from "../metrics/basis";
import { Against, Metrics } from "../metrics/Metrics";
import { ModelFacts } from "./ModelFacts";

/** `reference` is a name, with or without `@` and an alias or version. */
export function ModelPage({ reference }: { reference: string }): ReactNode {
  // The router leaves this escape as it is.
  const decoded = reference.replace("%40", "@");
  return decoded.includes("@") ? <Resolve reference={decoded} /> : <Versions name={decoded} />;
}

/** An alias may move, so the address comes to name the version that it has now. */
function Resolve({ reference }: { reference: string }): ReactNode {
  return (
    <Page title={reference} parent={{ label: "Models", href: "/models" }}>
      <Loaded query={useVersion(reference)}>
        {({ name, version }) => <Redirect replace to={modelLink(name, version)} />}
      </Loaded>
    </Page>
  );
}

function useVersion(ref: string): UseQueryResult<ModelVersion> {
  return useQuery({
    queryKey: ["version", ref],
    queryFn: () => unwrap(api.GET("/api/v1/models/{ref}", { params: { path: { ref } } })),
    gcTime: 0,
  });
}

function Versions({ name }: { name: string }): ReactNode {
  const [wanted] = useParam("version");
  const query = useQuery({
    queryKey: ["model", name],
    queryFn: () => unwrap(api.GET("/api/v1/models/{ref}/versions", { params: { path: { ref: name } } })),
    refetchInterval: ({ state }) => !state.error && 5000,
  });
  return (
    <Page title={name} parent={{ label: "Models", href: "/models" }}>
      <Loaded query={query}>
        {(versions) => {
          const shown = wanted ? versions.find(({ version }) => String(version) === wanted) : versions[0];
          return (
            <>
              <LongTable
                label="Versions"
                columns={columnsOf(versions)}
                rows={versions}
                rowKey={({ version }) => version}
                isMarked={(version) => version === shown}
              />
              {shown ? (
                <Version model={shown} versions={versions} />
              ) : (
                <Unlisted reference={`${name}@${wanted}`} versions={versions} />
              )}
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}

/** The list holds only the newest versions. */
function Unlisted({ reference, versions }: { reference: string; versions: ModelVersion[] }): ReactNode {
  return <Loaded query={useVersion(reference)}>{(model) => <Version model={model} versions={versions} />}</Loaded>;
}

function columnsOf(versions: ModelVersion[]): Column<ModelVersion>[] {
  return [
    {
      title: "Version",
      width: 110,
      cell: ({ name, version }) => (
        <Link href={modelLink(name, version)}>
          <strong>Version {version}</strong>
        </Link>
      ),
    },
    {
      title: "Aliases",
      cell: ({ aliases }) =>
        aliases.map((alias) => (
          <span key={alias}>
            <span className="tag accent">{alias}</span>{" "}
          </span>
        )),
    },
    ...keysOf(versions.map(({ metrics }) => metrics)).map((name): Column<ModelVersion> => ({
      id: `metric ${name}`,
      title: name,
      width: 96,
      numeric: true,
      cell: ({ metrics }) => figure(metrics[name]),
    })),
    ...basisColumns(versions),
    { title: "Registered", width: 150, cell: ({ created_at }) => <When instant={created_at} /> },
  ];
}

function Version({ model, versions }: { model: ModelVersion; versions: ModelVersion[] }): ReactNode {
  const { name, version, digest, lineage } = model;
  // The dialog keeps its version when a newer one arrives.
  const [promoting, setPromoting] = useState<ModelVersion>();
  const canOperate = useCanOperate();
  const actions = (
    <>
      <Exports
        kind="model"
        digest={digest}
        name={`${name}-${version}`}
        hasTrees={lineage.steps.some(({ uses }) => uses === "gbdt")}
      />
      {canOperate && (
        <button className="primary" onClick={() => setPromoting(model)}>
          <ArrowUpFromLine /> Promote…
        </button>
      )}
    </>
  );
  return (
    <Section title={`Lineage of version ${version}`} actions={actions}>
      <Metrics of={model} />
      {model.comparison && <Against comparison={model.comparison} />}
      <div className="card padded stack">
        <ModelFacts digest={digest} />
        <Facts
          facts={[
            [
              "Run",
              <Link href={runLink(lineage.run)}>
                {lineage.pipeline} <code>{short(lineage.run)}</code>
              </Link>,
            ],
            ["Parameters", <Pairs values={lineage.params} />],
            ["Digest", <code>{digest}</code>],
          ]}
        />
      </div>
      <Table
        label="Lineage"
        rows={lineage.steps}
        columns={[
          {
            title: "Step",
            width: 140,
            cell: (step) => <Link href={runLink(lineage.run, { step: step.name })}>{step.name}</Link>,
          },
          {
            title: "Uses",
            width: 200,
            cell: ({ uses, plugin }) => (
              <>
                {uses} {plugin && <Digest digest={plugin} />}
              </>
            ),
          },
          { title: "Options", cell: ({ options }) => <Pairs values={options} /> },
          { title: "Output", width: 110, cell: (step) => step.digest && <Digest digest={step.digest} /> },
        ]}
      />
      {promoting && <Promote model={promoting} versions={versions} onClose={() => setPromoting(undefined)} />}
    </Section>
  );
}

function Promote({
  model: { name, version },
  versions,
  onClose,
}: {
  model: ModelVersion;
  versions: ModelVersion[];
  onClose: () => void;
}): ReactNode {
  const [alias, setAlias] = useState("production");
  const holder = versions.find(({ aliases }) => aliases.includes(alias));
  const promote = useMutation({
    mutationFn: () =>
      unwrap(
        api.PUT("/api/v1/models/{ref}/aliases/{alias}", { params: { path: { ref: name, alias } }, body: { version } }),
      ),
    onSuccess: () => queryClient.invalidateQueries({ queryKey: ["model", name] }).then(onClose),
  });
  return (
    <Dialog
      title={`Promote version ${version}`}
      onClose={onClose}
      action={{ label: "Promote", status: promote, run: () => promote.mutate() }}
    >
      <div className="fields">
        <label>
          <span>Alias</span>
          <input required list="aliases" value={alias} onChange={({ target }) => setAlias(target.value)} />
        </label>
      </div>
      <datalist id="aliases">
        {versions
          .flatMap(({ aliases }) => aliases)
          .map((known) => (
            <option key={known} value={known} />
          ))}
      </datalist>
      <p className="muted">
        Whatever uses{" "}
        <code>
          {name}@{alias}
        </code>{" "}
        gets version {version} from now on
        {holder && holder.version !== version && `, in place of version ${holder.version}`}.
      </p>
    </Dialog>
  );
}
