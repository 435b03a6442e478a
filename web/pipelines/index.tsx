import { Page } from '../ui/page.tsx';

export default function Pipelines() {
  return <Page title="Pipelines">{null}</Page>;
}
