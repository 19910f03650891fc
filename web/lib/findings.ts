// What GET /api/findings answers. docs/findings.md explains it.

export const FINDING_KINDS = {
  regression: "Regression",
  errors: "Errors",
  n_plus_one: "N+1",
  leak: "Leak",
  setup: "Setup",
} as const;

export interface Finding {
  readonly id: string;
  readonly kind: keyof typeof FINDING_KINDS;
  readonly sentence: string;
  readonly app: string;
  /** Lost in an hour. */
  readonly cost_us: number;
  readonly since: string;
  readonly link: string;
}

export interface FindingsAnswer {
  readonly findings: readonly Finding[];
}

/** The link's place in this viewer, which the reader may know by another address. */
export function evidenceHref({ link }: Finding): string {
  return link.replace(/^[^#]*/, "");
}
