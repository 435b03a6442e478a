import { Page } from '../ui/page.tsx';

export default function Pipeline() {
  return <Page title="Pipeline">{null}</Page>;
}
