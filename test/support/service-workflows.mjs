export async function approveLoan({ dollars }, { context }) {
  return { approved: dollars, for: context.customer };
}
