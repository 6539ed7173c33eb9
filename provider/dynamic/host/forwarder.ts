import { DYNAMIC_NAMES, type EntryKind } from "../../component/names";

/**
 * The provider that Pulumi stores in the state. It loads the real one from the project at call time, so the
 * state holds no key, path or old code, and a fix reaches rentals that an earlier release made.
 *
 * It is written out in the form that `pulumi.dynamic.Resource` would serialize it to. That spares every
 * program the SDK's closure serializer, which needs TypeScript loaded, and keeps the text the same under any
 * compiler or minifier. It is terse because the state holds it four times for each GPU, and is saved at each step.
 */
export function forwarder(kind: EntryKind): string {
  return (
    "exports.handler=function(){let r=require('module').createRequire(process.cwd()+'/'),p;" +
    "try{p=r.resolve('pulumi-pendra/lifecycle')}catch{" +
    "p=Error('Install pulumi-pendra in this project and try again. Its GPUs may still be billing.');p.stack='';throw p}" +
    `return r(p).provider('${DYNAMIC_NAMES[kind]}')}`
  );
}
