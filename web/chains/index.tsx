import { Page } from '../ui/page.tsx';

export default function Chains() {
  return <Page title="Chains">{null}</Page>;
}
